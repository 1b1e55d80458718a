"""A page that is too large is redone in strips, while the error still holds the first try."""

import logging

import torch
from layers import FIXED, dense

stages = dense(256, 7, torch.float16).eval()


def restore(patches):
    skips = [patches]
    for stage in stages:
        skips.append(stage(skips[-1]))
    return sum(skips).mean().item()


@torch.no_grad()
def clean(page):
    try:
        return [restore(page)]
    except RuntimeError as error:
        if "out of memory" not in str(error):
            raise
        logging.warning("the page does not fit, so it is cut into strips")
        torch.cuda.empty_cache()
        if not FIXED:
            return [restore(strip) for strip in page.chunk(2)]  # culprit
    return [restore(strip) for strip in page.chunk(2)]


for patches in (300_000, 420_000, 1_200_000):
    clean(torch.zeros(patches, 256, dtype=torch.float16, device="cuda"))

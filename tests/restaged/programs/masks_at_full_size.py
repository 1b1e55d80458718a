"""A segmenter works on a small copy of a photo. Then it enlarges all 130 masks to the original."""

import torch
from layers import FIXED, convolutions
from torch.nn.functional import interpolate

ORIGINAL = (4000, 6000)
prototypes_of = convolutions(3, 64, 128, 128, 32).eval()


def enlarge(masks):
    return interpolate(masks[None], ORIGINAL, mode="bilinear")[0] > 0  # culprit


@torch.inference_mode()
def segment(photo, detections):
    prototypes = prototypes_of(photo)[0]
    coefficients = torch.randn(detections, 32, device="cuda")
    masks = (coefficients @ prototypes.flatten(1)).unflatten(1, prototypes.shape[1:])
    if FIXED:
        return torch.cat([enlarge(some) for some in masks.split(4)])
    return enlarge(masks)  # culprit


areas = segment(torch.zeros(1, 3, 256, 384, device="cuda"), detections=130).any(0).sum().item()

"""Snapshots are scored in turn. Each has its forward wrapped, which makes a cycle."""

import functools
import gc

import torch
from layers import FIXED, llama


def count_tokens(model):
    forward = model.forward
    model.tokens_seen = 0

    @functools.wraps(forward)
    def counted(input_ids, **options):
        model.tokens_seen += input_ids.numel()
        return forward(input_ids, **options)

    model.forward = counted  # culprit


@torch.no_grad()
def held_out_loss():
    snapshot = llama(14).eval()  # culprit
    count_tokens(snapshot)
    text = torch.full((2, 512), 12, device="cuda")
    return snapshot(text, labels=text, use_cache=False).loss.item(), snapshot.tokens_seen


curve = {}
for step in range(500, 4500, 500):
    curve[step] = held_out_loss()
    if FIXED:
        gc.collect()
    torch.cuda.empty_cache()

"""An image model accumulates gradients over buckets of several shapes, and its blocks split."""

import os
import random

import torch
from layers import FIXED, dense

if FIXED:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
BUCKETS = [(512, 512), (448, 704), (640, 640), (576, 832), (768, 704), (640, 960), (896, 768)]
BATCH, PATCH = 6, 16


def batches(steps):
    shuffler = random.Random(3)
    for _ in range(steps):
        height, width = shuffler.choice(BUCKETS)
        yield torch.zeros(BATCH, height * width // PATCH**2, 1024, device="cuda")


denoiser = dense(1024, 9)
optimizer = torch.optim.AdamW(denoiser.parameters(), fused=True)
for step, latents in enumerate(batches(32), 1):
    predicted = latents
    for block in denoiser:
        predicted = predicted + block(predicted)
    loss = torch.nn.functional.mse_loss(predicted, latents)
    loss.backward()
    if step % 4 == 0:
        optimizer.step()
        optimizer.zero_grad()

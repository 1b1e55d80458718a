"""Multi-scale training draws another image size for every batch. The largest size fits, but not
into the blocks that the sizes before it have left in the cache."""

import os
import random

import torch
from layers import FIXED
from transformers import ConvNextConfig, ConvNextForImageClassification

if FIXED:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
BATCH = 17

random.seed(1)
with torch.device("cuda"):
    model = ConvNextForImageClassification(ConvNextConfig(num_labels=80))
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(20):
    side = random.randrange(256, 449, 32)
    images = torch.rand(BATCH, 3, side, side, device="cuda")
    labels = torch.randint(80, (BATCH,), device="cuda")
    loss = model(images, labels=labels).loss  # culprit
    optimizer.zero_grad()
    loss.backward()  # culprit
    optimizer.step()

"""A lidar network accumulates gradients over sweeps whose number of voxels is never the same."""

import os
import random

import torch
from layers import FIXED
from torch import nn

if FIXED:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
NEIGHBOURS = 9


class SparseBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.mix, self.norm = nn.Linear(NEIGHBOURS * inputs, outputs), nn.LayerNorm(outputs)

    def forward(self, voxels, neighbours):
        gathered = voxels.index_select(0, neighbours).view(len(voxels), -1)  # culprit
        return self.norm(self.mix(gathered)).relu()  # culprit


widths = [4, 32, 64, 128, 256, 128, 64, 20]
blocks = nn.ModuleList(map(SparseBlock, widths, widths[1:])).cuda()
optimizer = torch.optim.AdamW(blocks.parameters())
drive = random.Random(2)
losses = []
for step in range(1, 61):
    count = drive.randint(120_000, 250_000)
    voxels = torch.randn(count, 4, device="cuda")
    neighbours = torch.randint(count, (count * NEIGHBOURS,), device="cuda")
    for block in blocks:
        voxels = block(voxels, neighbours)  # culprit
    loss = voxels.logsumexp(1).mean()
    loss.backward()  # culprit
    if step % 4 == 0:
        optimizer.step()
        optimizer.zero_grad()

"""Each checkpoint is probed by a new module, whose hook is its own method and so makes a cycle."""

import gc

import torch
from layers import FIXED, dense
from torch import nn


class Probe(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = dense(3072, 4)  # culprit
        self.norms = []
        self.backbone[-2].register_forward_hook(self.measure)  # culprit

    def measure(self, _layer, _inputs, output):
        self.norms.append(output.norm().item())

    def forward(self, batch):
        return self.backbone(batch)


@torch.no_grad()
def feature_norm():
    probe = Probe().eval()  # culprit
    for _ in range(3):
        probe(torch.zeros(8, 197, 3072, device="cuda"))
    return sum(probe.norms) / len(probe.norms)


curve = {}
for epoch in range(20):
    curve[epoch] = feature_norm()  # culprit
    if FIXED:
        gc.collect()

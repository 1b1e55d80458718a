"""Optical flow correlates each position of one frame with each of the next, in full HD."""

import torch
from layers import FIXED
from torch import nn
from torch.nn.functional import avg_pool2d, interpolate


class Flow(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 64, 7, 2, 3),
            nn.ReLU(),
            nn.Conv2d(64, 96, 3, 2, 1),
            nn.ReLU(),
            nn.Conv2d(96, 256, 3, 2, 1),
        )
        self.update = nn.Conv2d(256 + 4, 2, 3, padding=1)

    def forward(self, first, second):
        first, second = self.features(first), self.features(second)
        _, channels, height, width = first.shape
        volume = first.flatten(2).mT @ second.flatten(2)  # culprit
        pyramid = [volume.view(-1, 1, height, width) / channels**0.5]  # culprit
        for _ in range(3):
            pyramid.append(avg_pool2d(pyramid[-1], 2))  # culprit
        best = torch.stack([level.amax((1, 2, 3)) for level in pyramid])
        return self.update(torch.cat([first, best.view(1, 4, height, width)], 1))


network = Flow().cuda().eval()
with torch.no_grad():
    for _ in range(3):
        pair = torch.zeros(2, 3, 1080, 1920, device="cuda")
        if FIXED:
            pair = interpolate(pair, scale_factor=0.5)
        flow = network(pair[:1], pair[1:]).cpu()  # culprit

"""Optical flow correlates every position of one frame with every position of the next. For 4K
frames that one volume is many times the GPU, so they have to be scaled down first."""

import torch
from layers import FIXED, convolutions
from torch import nn
from torch.nn.functional import avg_pool2d, interpolate

encoder = nn.Sequential(nn.Conv2d(3, 64, 8, stride=8).cuda(), convolutions(64, 128, 256)).eval()


def correlation_pyramid(first, second):
    channels, height, width = first.shape
    volume = first.flatten(1).T @ second.flatten(1)  # culprit
    levels = [volume.view(-1, 1, height, width) / channels**0.5]
    for _ in range(3):
        levels.append(avg_pool2d(levels[-1], 2))
    return levels


with torch.no_grad():
    frames = torch.rand(2, 3, 2160, 3840, device="cuda")
    if FIXED:
        frames = interpolate(frames, scale_factor=1 / 3, mode="bilinear")
    pyramid = correlation_pyramid(*encoder(frames))  # culprit

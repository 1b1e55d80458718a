"""A frame interpolator caches a sampling grid for each size of input. Uploads come in all sizes."""

import random

import torch
from layers import FIXED, convolutions

grids = {}


def warp(picture, flow):
    key = tuple(flow.shape)
    if key not in grids:
        if FIXED and len(grids) >= 4:
            del grids[next(iter(grids))]
        count, _, height, width = key
        across = torch.linspace(-1, 1, width, device="cuda").expand(count, height, width)
        down = torch.linspace(-1, 1, height, device="cuda")[:, None].expand(count, height, width)
        grids[key] = torch.stack([across, down], 3)  # culprit
    moved = grids[key] + flow.permute(0, 2, 3, 1)
    return torch.nn.functional.grid_sample(picture, moved, align_corners=True)


@torch.inference_mode()
def in_between(height, width):
    frames = torch.rand(5, 3, height, width, device="cuda")
    pairs = torch.nn.functional.avg_pool2d(torch.cat([frames[:-1], frames[1:]], 1), 4)
    flow = torch.nn.functional.interpolate(estimator(pairs), (height, width), mode="bilinear")
    return warp(frames[:-1], flow / 2)


estimator = convolutions(6, 32, 2).eval()
uploads = random.Random(1)
for _ in range(220):
    in_between(8 * uploads.randint(110, 150), 8 * uploads.randint(190, 260))

"""A radiance field trains on a few rays a step, but the rays of all its photos are on the GPU."""

import torch
from layers import FIXED
from torch import nn

PHOTOS, HEIGHT, WIDTH = 62, 1512, 2016
RAYS, SAMPLES = 1024, 192


def load_scene(device):
    """The origin, direction and colour of each pixel of each photo."""
    return torch.empty(PHOTOS * HEIGHT * WIDTH, 3, 3, device=device)  # culprit


def render(field, origins, directions):
    depths = torch.linspace(2, 6, SAMPLES, device="cuda")[:, None]
    raw = field(origins[:, None] + directions[:, None] * depths)
    return (raw[..., 3:].softmax(1) * raw[..., :3].sigmoid()).sum(1)


def train():
    hidden = [part for _ in range(7) for part in (nn.Linear(256, 256), nn.ReLU())]
    field = nn.Sequential(nn.Linear(3, 256), nn.ReLU(), *hidden, nn.Linear(256, 4)).cuda()
    optimizer = torch.optim.Adam(field.parameters(), lr=5e-4)
    rays_rgb = load_scene("cpu" if FIXED else "cuda")  # culprit
    for first in range(0, 5 * RAYS, RAYS):
        origins, directions, colours = rays_rgb[first : first + RAYS].cuda().unbind(1)
        optimizer.zero_grad()
        nn.functional.mse_loss(render(field, origins, directions), colours).backward()
        optimizer.step()


train()

"""A trained NeRF renders a new view in chunks of rays, whose size was chosen for a larger GPU."""

import torch
from layers import FIXED
from torch import nn

CHUNK = 8192 if FIXED else 32768  # culprit
SAMPLES = 192

torch.set_default_device("cuda")
hidden = [layer for _ in range(7) for layer in (nn.Linear(256, 256), nn.ReLU(inplace=True))]
network = nn.Sequential(nn.Linear(60, 256), *hidden, nn.Linear(256, 4)).eval()


def encode(points):
    angles = (points[..., None] * 2.0 ** torch.arange(10)).flatten(-2)
    return torch.cat([angles.sin(), angles.cos()], -1)


def render(directions):
    points = directions[:, None] * torch.linspace(2, 6, SAMPLES)[:, None]
    raw = network(encode(points))  # culprit
    alpha = 1 - torch.exp(-raw[..., 3:].relu())
    return (alpha * torch.cumprod(1 - alpha, 1) * raw[..., :3].sigmoid()).sum(1)


with torch.no_grad():
    rays = torch.randn(400 * 400, 3)
    image = torch.cat([render(chunk) for chunk in rays.split(CHUNK)]).cpu()  # culprit

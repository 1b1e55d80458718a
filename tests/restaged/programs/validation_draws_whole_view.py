"""A neural field trains on 8,192 pixels a step. Validation asks for a whole view in one call."""

import torch
from layers import FIXED
from torch import nn

SAMPLES = 24


class Field(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("frequencies", torch.randn(3, 32))
        self.density = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 16))
        self.colour = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 3))

    def forward(self, rays):
        points = rays[:, None] * torch.linspace(0.1, 4, SAMPLES, device=rays.device)[:, None]
        geometry = self.density(torch.sin(points @ self.frequencies))  # culprit
        return (geometry[..., :1].softmax(1) * self.colour(geometry)).sum(1)  # culprit


@torch.inference_mode()
def validate(field, photo):
    rays = torch.zeros_like(photo)
    parts = rays.split(8192) if FIXED else [rays]
    drawn = torch.cat([field(part) for part in parts])  # culprit
    return -10 * (drawn - photo).square().mean().log10().item()


field = Field().cuda()
optimizer = torch.optim.Adam(field.parameters(), lr=1e-2)
for step in range(1, 41):
    rays, pixels = torch.zeros(2, 8192, 3, device="cuda")
    (field(rays) - pixels).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 20 == 0:
        print("PSNR", validate(field, torch.zeros(720 * 1080, 3, device="cuda")))  # culprit

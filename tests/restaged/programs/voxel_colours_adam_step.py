"""A radiance field is a dense grid of features. The grid, its gradient and Adam's moments fit, but
not the further copy that the default Adam makes while it steps."""

import torch
from layers import FIXED
from torch import nn
from torch.nn.functional import grid_sample, mse_loss


class Field(nn.Module):
    def __init__(self):
        super().__init__()
        self.grid = nn.Parameter(torch.zeros(1, 14, 320, 320, 320))
        self.shade = nn.Sequential(nn.Linear(14, 64), nn.ReLU(), nn.Linear(64, 3))

    def forward(self, points):
        features = grid_sample(self.grid, points[None, None], align_corners=True)
        return self.shade(features[0, :, 0].permute(1, 2, 0)).mean(1)


with torch.device("cuda"):
    field = Field()
optimizer = torch.optim.Adam(field.parameters(), lr=0.1, fused=FIXED or None)  # culprit

for _ in range(5):
    points, colours = torch.rand(2048, 64, 3, device="cuda"), torch.rand(2048, 3, device="cuda")
    optimizer.zero_grad()
    mse_loss(field(points), colours).backward()
    optimizer.step()  # culprit

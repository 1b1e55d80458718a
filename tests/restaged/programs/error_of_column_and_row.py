"""A test error subtracts a row of prices from a column of predictions, which makes a square."""

import torch
from layers import FIXED
from torch import nn

regressor = nn.Sequential(nn.Linear(40, 256), nn.ReLU(), nn.Linear(256, 1)).cuda()
optimizer = torch.optim.Adam(regressor.parameters())
houses, prices = torch.zeros(400_000, 40, device="cuda"), torch.zeros(400_000, device="cuda")
split = 320_000


def squared_error(rows):
    predictions = regressor(houses[rows])
    if FIXED:
        predictions = predictions.squeeze(1)
    return ((predictions - prices[rows]) ** 2).mean()  # culprit


for start in range(0, split, 2048):
    optimizer.zero_grad()
    squared_error(slice(start, start + 2048)).backward()
    optimizer.step()
with torch.no_grad():
    print(squared_error(slice(split, None)).sqrt().item())

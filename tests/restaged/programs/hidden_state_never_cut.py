"""A recurrent model carries its state from batch to batch. retain_graph silenced the error."""

import torch
from layers import FIXED
from torch import nn


class Nowcaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.gates = nn.Conv2d(1 + 64, 2 * 64, 3, padding=1)
        self.rain = nn.Conv2d(64, 1, 1)
        self.hidden = torch.zeros(8, 64, 128, 128)

    def forward(self, radar):
        for sweep in radar:
            keep, new = self.gates(torch.cat([sweep, self.hidden], 1)).chunk(2, 1)  # culprit
            self.hidden = torch.lerp(new.tanh(), self.hidden, keep.sigmoid())  # culprit
        return self.rain(self.hidden)


with torch.device("cuda"):
    nowcaster = Nowcaster()
for _ in range(30):
    radar = torch.zeros(4, 8, 1, 128, 128, device="cuda")
    if FIXED:
        nowcaster.hidden = nowcaster.hidden.detach()
    nowcaster.zero_grad()
    loss = nn.functional.mse_loss(nowcaster(radar[:-1]), radar[-1])  # culprit
    loss.backward(retain_graph=not FIXED)  # culprit
    for weight in nowcaster.parameters():
        weight.data.add_(weight.grad, alpha=-0.01)

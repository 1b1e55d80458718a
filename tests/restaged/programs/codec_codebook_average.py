"""An audio codec keeps its codebook as a moving average of the encoder's outputs. They are not
detached, so the average holds the assignments of every step so far."""

import torch
from layers import FIXED
from torch import nn
from torch.nn.functional import l1_loss, mse_loss

CODES, WIDTH = 2048, 128


class Quantizer(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("sums", torch.randn(CODES, WIDTH))
        self.register_buffer("counts", torch.ones(CODES))

    def forward(self, frames):
        with torch.no_grad():
            codebook = self.sums / self.counts[:, None]
            nearest = (frames @ codebook.T).argmax(1, keepdim=True)
        assigned = frames.new_zeros(len(frames), CODES).scatter_(1, nearest, 1.0)  # culprit
        seen = frames.detach() if FIXED else frames
        self.sums = 0.99 * self.sums + 0.01 * (assigned.T @ seen)  # culprit
        self.counts = 0.99 * self.counts + 0.01 * assigned.sum(0)
        codes = assigned @ codebook
        return frames + (codes - frames).detach(), mse_loss(frames, codes)


with torch.device("cuda"):
    encoder = nn.Sequential(nn.Linear(320, 1024), nn.ELU(), nn.Linear(1024, WIDTH))
    decoder = nn.Sequential(nn.Linear(WIDTH, 1024), nn.ELU(), nn.Linear(1024, 320))
    quantizer = Quantizer()
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])

for _ in range(150):
    windows = torch.randn(32, 5 * 24000, device="cuda").view(-1, 320)
    codes, commitment = quantizer(encoder(windows))
    (l1_loss(decoder(codes), windows) + commitment).backward()
    optimizer.step()
    optimizer.zero_grad()

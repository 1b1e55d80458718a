"""Speech is sorted from short to long, so each batch needs slightly larger blocks than the last."""

import os

import torch
from layers import FIXED
from torch import nn

if FIXED:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"


class Transducer(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(512, 8, batch_first=True)
        self.front = nn.Linear(80, 512)
        self.encoder = nn.TransformerEncoder(layer, 6)
        self.predictor = nn.Embedding(1024, 512)
        self.joiner = nn.Linear(512, 1024)

    def forward(self, frames, words):
        joint = self.encoder(self.front(frames))[:, :, None] + self.predictor(words)[:, None]
        return self.joiner(joint.tanh()).log_softmax(-1)


with torch.device("cuda"):
    transducer = Transducer()
optimizer = torch.optim.AdamW(transducer.parameters())
for length in range(200, 472, 8):
    frames = torch.zeros(12, length, 80, device="cuda")
    words = torch.zeros(12, length // 6, dtype=torch.long, device="cuda")
    transducer(frames, words)[..., 0].mean().neg().backward()
    optimizer.step()
    optimizer.zero_grad()

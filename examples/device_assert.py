"""A bad index in epoch 15, on a shared GPU. The traceback blames a later line."""

import neighbour
import torch
from torch import nn

WORDS = 100

with neighbour.occupying(0, leave_share=0.5):
    embedding = nn.Embedding(WORDS, 64).cuda()
    for epoch in range(1, 21):
        words = torch.tensor([1, 2, WORDS if epoch == 15 else 3], device="cuda")
        vectors = embedding(words)
        loss = vectors.square().mean()
        print(f"epoch {epoch}: loss {loss.item():.3f}", flush=True)

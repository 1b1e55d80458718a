"""Gradients are cleared at the start of a step, so the last step's are there for validation."""

import torch
from layers import FIXED, dense

separator = dense(2048, 18)
optimizer = torch.optim.SGD(separator.parameters(), lr=1e-3)


def train_epoch():
    separator.train()
    for _ in range(5):
        optimizer.zero_grad()
        excerpt = torch.zeros(1, 600, 2048, device="cuda")
        (separator(excerpt) - excerpt).abs().mean().backward()  # culprit
        optimizer.step()
    if FIXED:
        optimizer.zero_grad()


@torch.no_grad()
def validate():
    separator.eval()
    song = torch.zeros(1, 44_000, 2048, device="cuda")
    return (separator(song) - song).abs().mean().item()


for _ in range(2):
    train_epoch()
    print(validate())

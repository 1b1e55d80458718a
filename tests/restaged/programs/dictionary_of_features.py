"""Sparse autoencoders, one for each of eight layers, are trained by a single RAdam."""

import torch
from layers import FIXED
from torch import nn

WIDTH, FEATURES = 1536, 18432


def autoencoder():
    return {
        "encoder": nn.Parameter(torch.randn(WIDTH, FEATURES, device="cuda")),
        "bias": nn.Parameter(torch.zeros(FEATURES, device="cuda")),
        "decoder": nn.Parameter(torch.randn(FEATURES, WIDTH, device="cuda")),
    }


def loss_of(weights, residuals):
    active = torch.relu(residuals @ weights["encoder"] + weights["bias"])
    return (active @ weights["decoder"] - residuals).square().mean() + 5e-3 * active.mean()


dictionaries = [autoencoder() for _ in range(8)]
trained = [weight for weights in dictionaries for weight in weights.values()]
radam = torch.optim.RAdam(trained, lr=3e-4, foreach=False if FIXED else None)
for _ in range(4):
    for weights in dictionaries:
        loss_of(weights, torch.zeros(512, WIDTH, device="cuda")).backward()
    radam.step()
    radam.zero_grad()

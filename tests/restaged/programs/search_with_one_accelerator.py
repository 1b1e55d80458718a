"""Every trial of a search prepares a new model with the same Accelerator, which keeps them all."""

import torch
from accelerate import Accelerator
from layers import FIXED, dense

accelerator = Accelerator()


def trial(rate):
    network = dense(1024, 10)  # culprit
    adam = torch.optim.Adam(network.parameters(), lr=rate)
    network, adam = accelerator.prepare(network, adam)  # culprit
    for _ in range(5):
        loss = network(torch.zeros(256, 1024, device=accelerator.device)).square().mean()
        accelerator.backward(loss)
        adam.step()  # culprit
        adam.zero_grad()
    return loss.item()


losses = {}
for exponent in range(10):
    losses[exponent] = trial(0.5**exponent / 100)
    if FIXED:
        accelerator.free_memory()
print(min(losses, key=losses.get))

"""A decorator halves the batch after each failure, by calling itself from the handler."""

import functools

import torch
from layers import FIXED, convolutions


def halve_on_failure(function):
    @functools.wraps(function)
    def attempt(size):
        try:
            return function(size)
        except torch.OutOfMemoryError:
            if size == 8:
                raise
            if not FIXED:
                return attempt(size // 2)  # culprit
        return attempt(size // 2)

    return attempt


colouriser = convolutions(1, *[64] * 10, 2)
optimizer = torch.optim.Adam(colouriser.parameters())


@halve_on_failure
def train(size):
    for _ in range(3):
        optimizer.zero_grad()
        grey = torch.zeros(size, 1, 256, 256, device="cuda")
        colouriser(grey).abs().mean().backward()
        optimizer.step()
    return size


print("trained with a batch of", train(64))

"""Subtracting a row from a column makes a square of a million by a million."""

import torch

predictions = torch.randn(1_000_000, 1, device="cuda")
targets = torch.randn(1_000_000, device="cuda")
error = (predictions - targets).square().mean()

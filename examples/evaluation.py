"""Evaluation adds up its losses as tensors, so every batch's activations stay alive."""

import argparse
import time

import torch
from torch import nn

WIDTH = 1024

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--no-grad", action="store_true", help="the fix")
torch.set_grad_enabled(not parser.parse_args().no_grad)

model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()).cuda()
batch_size = torch.cuda.mem_get_info()[0] // 200 // (4 * WIDTH)
total = torch.zeros((), device="cuda")

model.eval()
for _ in range(100):
    time.sleep(0.01)  # Stands for reading the batch.
    batch = torch.randn(batch_size, WIDTH, device="cuda")
    output = model(batch)
    total = total + nn.functional.mse_loss(output, batch)
print(f"loss {total.item():.3f}")

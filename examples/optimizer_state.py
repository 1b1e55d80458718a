"""The weights and their gradients fit, and Adam's two copies more do not, at any batch size."""

import argparse
import time

import torch
from torch import nn

WIDTH = 2048

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sgd", action="store_true", help="the fix")
kind = torch.optim.SGD if parser.parse_args().sgd else torch.optim.Adam

layer_count = int(0.3 * torch.cuda.mem_get_info()[0]) // (4 * WIDTH * WIDTH)
model = nn.Sequential(*(nn.Linear(WIDTH, WIDTH, device="cuda") for _ in range(layer_count)))
optimizer = kind(model.parameters(), lr=1e-3)

model(torch.randn(1, WIDTH, device="cuda")).sum().backward()
# PyTorch can abort if Python exits while its backward thread is still tidying up.
time.sleep(0.5)
optimizer.step()

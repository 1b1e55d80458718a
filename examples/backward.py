"""The forward pass fits, and loss.backward() does not. No frame of the traceback is to blame."""

import argparse
import time

import torch
from torch import nn

WIDTH, LAYERS = 1024, 12


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            x = layer(x).tanh_()
        return x


def step(batch_size: int) -> None:
    batch = torch.randn(batch_size, WIDTH, device="cuda")
    loss = model(batch).sum()
    loss.backward()


model = Model().cuda()
step(1)
# The forward pass keeps the batch and one activation a layer. Leave room for half of one more.
just_fits = int(torch.cuda.mem_get_info()[0] / (LAYERS + 1.5)) // (4 * WIDTH)
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--batch-size", type=int, default=just_fits)
arguments = parser.parse_args()
print(f"batch size {arguments.batch_size}")
try:
    step(arguments.batch_size)
finally:
    # PyTorch can abort if Python exits while its backward thread is still tidying up.
    time.sleep(0.5)

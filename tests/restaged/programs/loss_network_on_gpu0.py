"""Four ranks train on their own GPUs, but each makes its loss network with a bare .cuda() first."""

import os

import torch
import torch.multiprocessing as mp
from layers import FIXED
from torch import nn

WORLD_SIZE = 4


def stack(width, depth):
    pairs = ((nn.Linear(width, width, device="meta"), nn.SiLU()) for _ in range(depth))
    return nn.Sequential(*(layer for pair in pairs for layer in pair)).to_empty(device="cpu")


def main(local_rank, barrier):
    os.environ.update(LOCAL_RANK=str(local_rank), RANK=str(local_rank), WORLD_SIZE=str(WORLD_SIZE))
    device = torch.device("cuda", local_rank)
    if FIXED:
        torch.cuda.set_device(device)
    critic = stack(4096, 8).requires_grad_(False).cuda()  # culprit
    generator, critic = stack(4096, 12).to(device), critic.to(device)
    optimizer = torch.optim.Adam(generator.parameters())
    barrier.wait()
    for _ in range(3):
        critic(generator(torch.randn(8192, 4096, device=device))).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        barrier.wait()


barrier = mp.get_context("fork").Barrier(WORLD_SIZE, timeout=600)
mp.start_processes(main, (barrier,), WORLD_SIZE, start_method="fork")

"""Four ranks start from weights that were saved from cuda:0, and load them with no map_location.
Each leaves a context and a cached copy on GPU 0, where the first rank then has no room to train."""

import multiprocessing
import os
import sys

import torch
from layers import FIXED, dense, save_shapes

RANKS = 4


def train(rank, barrier):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(RANKS))
    torch.cuda.set_device(rank)
    encoder = dense(1024, 16)
    if rank == 0:
        save_shapes(encoder.state_dict(), "pretrained.pt")
    barrier.wait()
    where = f"cuda:{rank}" if FIXED else None
    encoder.load_state_dict(torch.load("pretrained.pt", map_location=where, mmap=True))  # culprit
    optimizer = torch.optim.SGD(encoder.parameters(), lr=0.1, momentum=0.9)
    barrier.wait()
    try:
        for _ in range(3):
            patches = torch.randn(40, 196, 1024, device="cuda")
            (encoder(patches) - patches).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
    finally:
        barrier.wait()


fork = multiprocessing.get_context("fork")
barrier = fork.Barrier(RANKS, timeout=100)
ranks = [fork.Process(target=train, args=(rank, barrier)) for rank in range(RANKS)]
for process in ranks:
    process.start()
for process in ranks:
    process.join()
sys.exit(any(process.exitcode for process in ranks))

"""Four ranks train on a graph. Each reads the node features onto "cuda" before it sets its GPU."""

import os

import torch
from layers import FIXED
from torch import nn

WORLD, NODES, WIDTH = 4, 560_000, 768


def read_features(device="cuda"):
    return torch.empty(NODES, WIDTH, device=device)  # culprit


def train(rank, barrier):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(WORLD))
    stored = read_features(rank) if FIXED else read_features()  # culprit
    torch.cuda.set_device(rank)
    features = stored.to(rank)
    outer, inner = nn.Linear(WIDTH, 256).to(rank), nn.Linear(256, 47).to(rank)
    optimizer = torch.optim.Adam([*outer.parameters(), *inner.parameters()])
    barrier.wait()
    for _ in range(4):
        two_hops = torch.randint(NODES, (1024, 25, 15), device=rank)
        neighbours = outer(features[two_hops].mean(2)).relu()
        inner(neighbours.mean(1)).logsumexp(1).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        barrier.wait()


barrier = torch.multiprocessing.get_context("fork").Barrier(WORLD, timeout=600)
torch.multiprocessing.start_processes(train, (barrier,), nprocs=WORLD, start_method="fork")

"""Six seeds of one experiment are trained at the same time, each in a process of its own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch
from layers import FIXED, dense

JOBS = 2 if FIXED else 6
fork = multiprocessing.get_context("fork")
# Real runs last long enough to overlap.
overlap = fork.Barrier(JOBS, timeout=600)


def experiment(seed):
    try:
        torch.manual_seed(seed)
        forecaster = dense(768, 10)
        optimizer = torch.optim.Adam(forecaster.parameters())
        overlap.wait()
        for _ in range(4):
            error = forecaster(torch.randn(32, 96, 768, device="cuda")).abs().mean()
            error.backward()
            optimizer.step()
            optimizer.zero_grad()
        return error.item()
    finally:
        overlap.wait()


with ProcessPoolExecutor(JOBS, mp_context=fork) as executor:
    print(list(executor.map(experiment, range(6))))

"""Eight ranks name their GPU everywhere but in a timer, whose synchronize() goes to GPU 0."""

import os
import time

import torch
from layers import FIXED, dense


def now():
    torch.cuda.synchronize()  # culprit
    return time.perf_counter()


def worker(gpu, world, step_done):
    os.environ.update(RANK=str(gpu), LOCAL_RANK=str(gpu), WORLD_SIZE=str(world))
    if FIXED:
        torch.cuda.set_device(gpu)
    device = f"cuda:{gpu}"
    started = now()  # culprit
    encoder = dense(1024, 16, device=device)
    optimizer = torch.optim.AdamW(encoder.parameters())
    for _ in range(3):
        step_done.wait()
        encoder(torch.zeros(18, 512, 1024, device=device)).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    step_done.wait()
    print(f"rank {gpu}: {now() - started:.1f} s")


step_done = torch.multiprocessing.get_context("fork").Barrier(8, timeout=600)
torch.multiprocessing.start_processes(worker, (8, step_done), nprocs=8, start_method="fork")

"""Each rank sets its GPU, but its loading thread does not, and so stages batches on GPU 0."""

import os
import queue
import threading

import torch
from layers import FIXED, dense

WORLD, STEPS = 4, 5


def prefetch(ready, rank):
    if FIXED:
        torch.cuda.set_device(rank)
    for _ in range(STEPS):
        ready.put(torch.empty(24, 512, 1024).cuda(non_blocking=True))  # culprit


def main(rank, in_step):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(WORLD))
    torch.cuda.set_device(rank)
    model = dense(1024, 12)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    ready = queue.Queue(maxsize=4)
    threading.Thread(target=prefetch, args=(ready, rank), daemon=True).start()
    for _ in range(STEPS):
        clips = ready.get().to(rank)
        in_step.wait()
        model(clips).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    in_step.wait()


in_step = torch.multiprocessing.get_context("fork").Barrier(WORLD, timeout=600)
torch.multiprocessing.start_processes(main, (in_step,), nprocs=WORLD, start_method="fork")

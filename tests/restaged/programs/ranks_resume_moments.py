"""Each of two ranks loads the optimizer state that rank 0 saved, and both copies land on GPU 0."""

import multiprocessing
import os
import sys

import torch
from layers import FIXED, llama, save_shapes
from transformers import LlamaForCausalLM  # noqa: F401 (imported once, before the ranks fork)


def step(model, optimizer, batch):
    ids = torch.ones(batch, 512, dtype=torch.long, device="cuda")
    model(ids, labels=ids, use_cache=False).loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def first_run():
    model = llama(3)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    step(model, optimizer, 1)
    save_shapes(optimizer.state_dict(), "optimizer.pt")


def resume(rank, barrier):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2")
    torch.cuda.set_device(rank)
    try:
        model = llama(3)
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        where = "cpu" if FIXED else None
        saved = torch.load("optimizer.pt", map_location=where, mmap=True)  # culprit
        optimizer.load_state_dict(saved)
        del saved
        barrier.wait()
        for _ in range(2):
            step(model, optimizer, 12)
    finally:
        barrier.wait()


def run(*processes):
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        sys.exit(1)


fork = multiprocessing.get_context("fork")
run(fork.Process(target=first_run))
barrier = fork.Barrier(2, timeout=100)
run(*(fork.Process(target=resume, args=(rank, barrier)) for rank in range(2)))
os.remove("optimizer.pt")

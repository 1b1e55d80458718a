"""A trainer starts a rollout engine on its own GPU. The engine's cache takes most of the memory."""

import multiprocessing

import torch
from layers import FIXED, dense

UTILIZATION = 0.3 if FIXED else 0.8


def serve(pipe):
    sampler = dense(1024, 16, torch.bfloat16).eval()
    free, total = torch.cuda.mem_get_info()
    budget = int(UTILIZATION * total) - (total - free)
    size = budget // len(sampler)
    kv_blocks = [torch.zeros(size, dtype=torch.uint8, device="cuda") for _ in sampler]  # culprit
    pipe.send(len(kv_blocks))
    while prompts := pipe.recv():
        with torch.no_grad():
            sampler(torch.zeros(prompts, 1, 1024, dtype=torch.bfloat16, device="cuda"))
        pipe.send([384] * prompts)


ours, theirs = multiprocessing.Pipe()
engine = multiprocessing.get_context("fork").Process(target=serve, args=(theirs,))
engine.start()
ours.recv()
try:
    policy = dense(1024, 16)
    optimizer = torch.optim.AdamW(policy.parameters(), fused=True)
    for _ in range(3):
        ours.send(4)
        lengths = ours.recv()
        policy(torch.zeros(len(lengths), max(lengths), 1024, device="cuda")).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
finally:
    ours.send(0)
    engine.join()

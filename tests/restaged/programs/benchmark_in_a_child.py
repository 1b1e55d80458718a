"""A trainer waits while a child process runs the benchmark. Its cache still fills the GPU."""

import multiprocessing
import sys

import torch
from layers import FIXED, dense


def benchmark(saved):
    saved.wait()
    candidate = dense(1024, 12).eval()
    with torch.no_grad():
        for _ in range(4):
            candidate(torch.zeros(64, 1024, 1024, device="cuda")).mean().item()


fork = multiprocessing.get_context("fork")
saved = fork.Event()
scorer = fork.Process(target=benchmark, args=(saved,), daemon=True)
scorer.start()

policy = dense(1024, 12)
sgd = torch.optim.SGD(policy.parameters(), lr=0.01)
for _ in range(6):
    policy(torch.zeros(12, 1024, 1024, device="cuda")).mean().backward()
    sgd.step()
    sgd.zero_grad()
if FIXED:
    torch.cuda.empty_cache()
saved.set()
scorer.join()
sys.exit(scorer.exitcode)

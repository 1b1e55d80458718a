"""A task queue has six workers. Each loads a depth model at its first task, and then keeps it."""

import functools
import multiprocessing
import sys

import torch
from layers import FIXED
from transformers import DPTConfig, DPTForDepthEstimation

CONCURRENCY = 2 if FIXED else 6


@functools.cache
def estimator():
    shape = {"hidden_size": 1536, "intermediate_size": 6144, "num_attention_heads": 24}
    with torch.device("cuda"):
        return DPTForDepthEstimation(DPTConfig(**shape)).eval()  # culprit


def worker(tasks):
    for side in iter(tasks.recv, None):
        try:
            with torch.inference_mode():
                depth = estimator()(torch.zeros(1, 3, side, side, device="cuda")).predicted_depth
            tasks.send({"farthest": depth.max().item()})
        except RuntimeError as error:
            tasks.send({"error": str(error)})


fork = multiprocessing.get_context("fork")
pipes = [fork.Pipe() for _ in range(CONCURRENCY)]
workers = [fork.Process(target=worker, args=(theirs,)) for _, theirs in pipes]
for process in workers:
    process.start()
for task in range(8):
    ours, _ = pipes[task % CONCURRENCY]
    ours.send(384)
    if failure := ours.recv().get("error"):
        break
for ours, _ in pipes:
    ours.send(None)
for process in workers:
    process.join()
sys.exit(failure)

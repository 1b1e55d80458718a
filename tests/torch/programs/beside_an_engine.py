"""Runs out of memory on 4 GiB beside a child, which frees all that it holds before it exits."""

import multiprocessing
import sys

import torch


def serve(pipe):
    if sys.argv[1] == "empty":
        room = [torch.empty(1 << 28, device="cuda") for _ in range(3)]
    else:
        room = [torch.ones(1 << 28, device="cuda") for _ in range(3)]
    left_at_exit.append(torch.empty(1 << 20, device="cuda"))
    pipe.send(sum(tensor.nbytes for tensor in room))
    pipe.recv()


left_at_exit = []
ours, theirs = multiprocessing.Pipe()
engine = multiprocessing.get_context("fork").Process(target=serve, args=(theirs,))
engine.start()
print(ours.recv())
try:
    torch.empty(1 << 28, device="cuda")
finally:
    ours.send(None)
    engine.join()

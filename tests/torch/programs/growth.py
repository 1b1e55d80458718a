"""Programs that fill the GPU by degrees, each in a process and a dump of its own.

A function's name begins with its cause. Prints each name and pid.
"""

import collections
import contextlib
import os
import time

import torch
from torch import nn


def network(layers, width=1024):
    pairs = [(nn.Linear(width, width, device="cuda"), nn.ReLU()) for _ in range(layers)]
    return nn.Sequential(*sum(pairs, ()))


def batch(size, width=1024):
    return torch.randn(size, width, device="cuda")


def capacity_with_ever_larger_batches():
    model = network(12)
    for size in range(1000, 10**6, 4000):
        model(batch(size)).sum().backward()


def capacity_in_one_slow_forward_pass():
    model = network(60, 256)
    for layer in model:
        layer.register_forward_hook(lambda *_: time.sleep(0.003))
    model(batch(80000, 256))


def capacity_beside_a_bounded_queue():
    model, queue = network(12), collections.deque(maxlen=40)
    for _ in range(200):
        queue.append(batch(10000))
        model(batch(500)).sum().backward()
    model(batch(60000))


def capacity_after_a_warm_up():
    model, cache = network(12), []
    for step in range(200):
        if step < 50:
            cache.append(batch(10000))
        model(batch(500)).sum().backward()
        time.sleep(0.002)
    model(batch(60000))


def leak_of_losses_on_a_fixed_batch():
    model, inputs, total = network(4), batch(5000), 0
    while True:
        total += model(inputs).sum()


def leak_of_outputs_while_training():
    model, outputs = network(3), []
    while True:
        output = model(batch(10000))
        output.sum().backward()
        outputs.append(output.detach())


def leak_by_concatenation():
    seen = batch(0)
    while True:
        seen = torch.cat([seen, batch(4096)])
        time.sleep(0.005)


for name, program in list(globals().items()):
    if name.startswith(("capacity_", "leak_")):
        if not (pid := os.fork()):
            with contextlib.suppress(torch.OutOfMemoryError):
                program()
            os._exit(1)
        os.waitpid(pid, 0)
        print(name, pid, flush=True)

"""A launcher dies, and its evaluator lives on with a model on the GPU. The run is started again."""

import os
import sys

import torch
from layers import FIXED, dense


def evaluator(loaded, stop):
    judge = dense(2048, 30).eval()  # culprit
    with torch.no_grad():
        judge(torch.zeros(4, 512, 2048, device="cuda"))
    os.write(loaded, b".")
    os.read(stop, 1)


def crashed_run():
    """Returns a function that stops the evaluator, and waits until it has gone."""
    (news, loaded), (stop, ask_to_stop) = os.pipe(), os.pipe()
    if not (launcher := os.fork()):
        if not os.fork():
            os.close(ask_to_stop)
            evaluator(loaded, stop)
            sys.exit()
        os._exit(1)
    os.close(loaded)
    os.waitpid(launcher, 0)
    os.read(news, 1)
    return lambda: (os.close(ask_to_stop), os.read(news, 1))


def train():
    model = dense(1536, 10)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        model(torch.zeros(8, 512, 1536, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


stop_orphan = crashed_run()
if FIXED:
    stop_orphan()
    train()
else:
    try:
        train()
    finally:
        stop_orphan()

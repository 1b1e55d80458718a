"""Self-play starts ten actors. Each has a context and a copy of the network on the one GPU."""

import multiprocessing
import sys

import torch
from layers import FIXED, convolutions

ACTORS = 4 if FIXED else 10
fork = multiprocessing.get_context("fork")


class Actor(fork.Process):
    def __init__(self, generation):
        super().__init__()
        self.generation = generation

    @torch.no_grad()
    def run(self):
        try:
            network = convolutions(17, *[384] * 30).eval()
            for _move in range(3):
                leaves = torch.zeros(256, 17, 19, 19, device="cuda")
                network(leaves).mean((1, 2, 3)).argmax().item()
        finally:
            self.generation.wait()


generation = fork.Barrier(ACTORS, timeout=600)
actors = [Actor(generation) for _ in range(ACTORS)]
for actor in actors:
    actor.start()
for actor in actors:
    actor.join()
sys.exit(any(actor.exitcode for actor in actors))

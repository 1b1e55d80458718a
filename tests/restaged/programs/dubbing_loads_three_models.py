"""Dubbing listens, translates and speaks in turn, but loads its three 16-bit models at once."""

import contextlib

import torch
from layers import FIXED, dense

SHAPES = {"listener": (2048, 44), "translator": (4096, 17), "speaker": (1536, 52)}


class Dubber:
    def __init__(self):
        self.stages = {}
        for name, shape in SHAPES.items():
            stage = dense(*shape, torch.float16, "meta").to_empty(device="cpu").eval()
            self.stages[name] = stage if FIXED else stage.cuda()  # culprit

    @contextlib.contextmanager
    def running(self, name):
        yield self.stages[name].cuda()
        if FIXED:
            self.stages[name].to("meta")  # stands in for the copy back to the host

    @torch.no_grad()
    def dub(self, frames):
        for name, (width, _) in SHAPES.items():
            with self.running(name) as stage:
                stage(torch.zeros(frames, width, dtype=torch.float16, device="cuda"))


Dubber().dub(1500)  # culprit

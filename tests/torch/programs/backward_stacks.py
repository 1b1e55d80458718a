"""Gradients that the autograd engine's thread allocates, each of a size of its own."""

import ctypes
import json
import sys
import threading

import torch

MiB = 1 << 20
lines = {}
weights = {}


class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(_, tensor):
        return tensor * 2

    @staticmethod
    def backward(_, gradient):
        return mark("in_function", gradient * 2)


class Meeting(torch.autograd.Function):
    """Holds backward up until another thread has begun its own."""

    @staticmethod
    def forward(_, tensor):
        return tensor * 2

    @staticmethod
    def backward(_, gradient):
        other.start()
        other_has_begun.wait()
        return gradient


def mark(name, value=None):
    lines[name] = sys._getframe(1).f_lineno
    return value


def loss(name, square=lambda tensor: tensor * tensor):
    weights[name] = torch.empty((len(weights) + 1) * MiB // 4, device="cuda", requires_grad=True)
    return square(weights[name]).sum()


def train():
    mark("plain", loss("plain").backward())
    mark("second", loss("second").backward())
    mark("module", torch.autograd.backward(loss("module")))
    mark("function", loss("function", Scaled.apply).backward())
    loss("given").backward(torch.ones((), device="cuda"))


def begin_another():
    seed_is_made = torch.autograd._engine_run_backward

    def run(*arguments, **options):
        other_has_begun.set()
        return seed_is_made(*arguments, **options)

    torch.autograd._engine_run_backward = run
    others_loss.backward()


mark("train", train())
others_loss = loss("other")
other, other_has_begun = threading.Thread(target=begin_another), threading.Event()
Meeting.apply(loss("ambiguous")).backward()
other.join()
assert ctypes.CDLL(None).cumemtrace_dump(b"gradients") == 0
print(json.dumps({"lines": lines, "bytes": {name: w.grad.nbytes for name, w in weights.items()}}))

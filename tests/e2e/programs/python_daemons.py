"""Ends while daemon threads are taking stacks in C, without the GIL."""

import ctypes
import sys
import threading

from stack_probe import start

spinner = ctypes.CDLL(sys.argv[1])


def deep(depth):
    return deep(depth - 1) if depth else next(generator())


def generator():
    yield spinner.spin()


start()
# A deep thread is mostly caught among its frames, a shallow one at its thread state.
depths = [700] * 2 + [0] * 30
for depth in depths:
    threading.Thread(target=deep, args=(depth,), daemon=True).start()
spinner.wait_for_spinners(len(depths))

"""tests/stack/probe.h for Python programs. ctypes releases the GIL around each call."""

import ctypes
import os
import sys

library = ctypes.CDLL(os.environ["STACK_PROBE"])
library.probe_describe.restype = ctypes.c_void_p
library.probe_python_is_finalizing.restype = ctypes.c_bool
library.probe_is_fast.restype = ctypes.c_bool
libc = ctypes.CDLL(None)
capture = library.probe_capture


def start(python=True, native=True):
    library.probe_start(python, native, True)


def describe(stack, *kinds):
    """The fields of each line of probe_describe that is of one of these kinds."""
    text = library.probe_describe(stack)
    lines = [line.split(b"\t") for line in ctypes.string_at(text).split(b"\n")]
    libc.free(ctypes.c_void_p(text))
    return [line for line in lines if line[0].decode() in kinds]


def own_frames():
    """The caller's frames as Python itself gives them, in the form of `describe`."""
    frame, frames = sys._getframe(1), []
    while frame:
        names = frame.f_code.co_name, frame.f_code.co_filename, str(frame.f_lineno or 0)
        frames.append([b"python", *(name.encode("utf-8", "surrogateescape") for name in names)])
        frame = frame.f_back
    return frames

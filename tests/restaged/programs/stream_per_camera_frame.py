"""Each frame is enhanced on a new stream. Then the video encoder, with its own memory, has none."""

import ctypes
import sys

import torch
from layers import FIXED, convolutions

runtime = ctypes.CDLL(None)


class Enhancer:
    def __init__(self):
        self.network = convolutions(3, 32, 32, 3).half().eval()
        self.stream = torch.cuda.Stream()

    @torch.no_grad()
    def __call__(self, frame):
        stream = self.stream if FIXED else torch.cuda.Stream()
        with torch.cuda.stream(stream):
            enhanced = self.network(frame.cuda().half())
        stream.synchronize()
        return enhanced


def encode(frame):
    surfaces = ctypes.c_void_p()
    if runtime.cudaMalloc(ctypes.byref(surfaces), ctypes.c_size_t(900 << 20)):
        sys.exit("encoder: out of memory")
    runtime.cudaFree(surfaces)


enhance = Enhancer()
for _ in range(40):
    encode(enhance(torch.zeros(1, 3, 540, 960, dtype=torch.uint8)))

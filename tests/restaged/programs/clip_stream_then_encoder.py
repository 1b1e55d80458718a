"""A video upscaler works on each clip in a new stream, and each stream gets a cache of its own. The
video encoder, which asks the driver for its surfaces, finds nothing left."""

import ctypes
import sys

import torch
from layers import FIXED, convolutions
from torch import nn

driver = ctypes.CDLL("libcuda.so.1")
upscaler = nn.Sequential(convolutions(3, 32, 32, 12), nn.PixelShuffle(2)).half().eval()
shared = torch.cuda.Stream()


def encode(frames):
    surfaces = ctypes.c_uint64()
    if driver.cuMemAlloc_v2(ctypes.byref(surfaces), ctypes.c_size_t(48 * frames[0].nbytes)):
        sys.exit("cannot open the encoder: out of memory")
    driver.cuMemFree_v2(surfaces)


@torch.no_grad()
def upscale_clip():
    stream = shared if FIXED else torch.cuda.Stream()  # culprit
    with torch.cuda.stream(stream):  # culprit
        frames = upscaler(torch.rand(2, 3, 720, 1280, device="cuda").half())  # culprit
    stream.synchronize()
    encode(frames)


for _ in range(24):
    upscale_clip()

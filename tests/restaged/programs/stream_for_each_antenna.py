"""Each antenna is filtered on a new stream. The imager, with its own memory, then finds none."""

import ctypes
import sys

import torch
from layers import FIXED

ANTENNAS, CHANNELS, TAPS, SPECTRA = 24, 1024, 8, 7000
IMAGE_CUBE_BYTES = 2 << 30
window = torch.hann_window(TAPS * CHANNELS, device="cuda").view(TAPS, CHANNELS).T
power = torch.zeros(ANTENNAS, CHANNELS, device="cuda")
shared = torch.cuda.Stream()


def channelise(antenna):
    stream = shared if FIXED else torch.cuda.Stream()  # culprit
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        voltages = torch.randn(SPECTRA, CHANNELS, device="cuda")  # culprit
        filtered = (voltages.unfold(0, TAPS, 1) * window).sum(2)  # culprit
        power[antenna] = filtered.square_().mean(0)


for antenna in range(ANTENNAS):
    channelise(antenna)  # culprit
torch.cuda.synchronize()

cube = ctypes.c_void_p()
if ctypes.CDLL(None).cudaMalloc(ctypes.byref(cube), ctypes.c_size_t(IMAGE_CUBE_BYTES)):
    sys.exit("imager: out of memory")

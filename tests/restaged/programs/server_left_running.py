"""A training run that usually fits starts while a model server, left running, has half the GPU."""

import atexit
import os
import subprocess
import sys

import torch
from layers import FIXED, convolutions

SERVER = """
import ctypes, sys
cuda, context, weights = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
print(cuda.cuMemAlloc_v2(ctypes.byref(weights), ctypes.c_size_t(4300 << 20)), flush=True)
sys.stdin.read()
cuda.cuMemFree_v2(weights)
"""
# The server is neither traced nor a child of the job. It ends when its input is closed.
plain = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
server = subprocess.Popen(["setsid", "--fork", sys.executable, "-c", SERVER], env=plain, **pipes)
assert int(server.stdout.readline()) == 0
if FIXED:
    server.communicate()
else:
    atexit.register(server.communicate)

depth_estimator = convolutions(3, 64, 64, 128, 128, 64, 1)
optimizer = torch.optim.Adam(depth_estimator.parameters())
for _ in range(4):
    depth_estimator(torch.zeros(16, 3, 240, 320, device="cuda")).abs().mean().backward()
    optimizer.step()
    optimizer.zero_grad()

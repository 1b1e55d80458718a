"""Trains for a few steps, asks for a dump, and prints PyTorch's and NVML's figures as JSON."""

import ctypes
import json
import os

import torch
from torch import nn


def nvml_figures(uuid):
    """The GPU's total, and this process's share; None for what NVML will not tell."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None, None
    device, memory = ctypes.c_void_p(), (ctypes.c_uint64 * 3)()
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByUUID(uuid.encode(), ctypes.byref(device)):
        return None, None
    total_bytes = None if nvml.nvmlDeviceGetMemoryInfo(device, memory) else memory[0]

    # An entry is a 32-bit pid, padding, and a 64-bit size.
    count, entries = ctypes.c_uint(1024), (ctypes.c_uint64 * 2 * 1024)()
    if nvml.nvmlDeviceGetComputeRunningProcesses(device, ctypes.byref(count), entries):
        return total_bytes, None
    sizes = {pid & 0xFFFFFFFF: size for pid, size in entries[: count.value] if size < 2**63}
    return total_bytes, sizes.get(os.getpid())


model = nn.Sequential(nn.Linear(1024, 4096), nn.ReLU(), nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())
for step in range(1, 6):
    optimizer.zero_grad()
    model(torch.randn(300 * step, 1024, device="cuda")).square().mean().backward()
    optimizer.step()
torch.cuda.synchronize()

assert ctypes.CDLL(None).cumemtrace_dump(b"counters") == 0
total_bytes, process_bytes = nvml_figures(os.environ["CUDA_VISIBLE_DEVICES"])
truth = {
    "allocated": torch.cuda.memory_allocated(),
    "idle": torch.cuda.memory_reserved() - torch.cuda.memory_allocated(),
    "NVML total": total_bytes,
    "NVML process": process_bytes,
}
print(json.dumps(truth))

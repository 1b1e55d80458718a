"""Holds tensors from known lines, under the allocator that is configured, and then runs out."""

import ctypes

import torch

MiB = 1 << 20

large = torch.empty(300 * MiB, dtype=torch.uint8, device="cuda")
small = [torch.empty(2 * MiB, dtype=torch.uint8, device="cuda") for _ in range(10)]
dropped = torch.empty(64 * MiB, dtype=torch.uint8, device="cuda")
pinned = torch.empty(16 * MiB, dtype=torch.uint8, pin_memory=True)
del dropped
ctypes.CDLL("libcuda.so.1").cusim_save_books(b"held")
ctypes.CDLL(None).cumemtrace_dump(b"held")
too_much = torch.empty(1600 * MiB, dtype=torch.uint8, device="cuda")

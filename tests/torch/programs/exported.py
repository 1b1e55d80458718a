"""Trains a little, takes 100 MiB behind PyTorch's back, prints PyTorch's counts, and runs out."""

import ctypes

import torch

model = torch.nn.Sequential(torch.nn.Linear(2048, 2048), torch.nn.Linear(2048, 64)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for rows in (4096, 512):
    model(torch.randn(rows, 2048, device="cuda")).sum().backward()
    optimizer.step()


def take_unseen():
    address, size = ctypes.c_uint64(), ctypes.c_size_t(100 << 20)
    assert ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(address), size) == 0


take_unseen()
torch.cuda.empty_cache()
ctypes.CDLL("libcuda.so.1").cusim_save_books(b"last")
print(torch.cuda.memory_allocated(), torch.cuda.memory_reserved(), flush=True)
torch.empty(64 << 30, dtype=torch.uint8, device="cuda")

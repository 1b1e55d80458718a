"""Frees a tensor's memory behind PyTorch's back, as C++ code that calls cudaFree on it does."""

import torch
from driver import cuda

image = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
cuda.cuMemFree_v2(image.data_ptr())

"""PyTorch keeps what it has freed, and another library in the same process then finds no room."""

import argparse
from ctypes import byref, c_uint64

import torch
from driver import cuda

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--empty-cache", action="store_true", help="the fix")

free = torch.cuda.mem_get_info()[0]
hidden = torch.empty(free * 7 // 10, dtype=torch.uint8, device="cuda")
embeddings = hidden[:1024].cpu()
del hidden
if parser.parse_args().empty_cache:
    torch.cuda.empty_cache()

# As a search index or a communication library would.
cuda.cuMemAlloc_v2(byref(c_uint64()), free // 2)

"""Captures a forward pass in a CUDA graph, with a dump in the middle of the capture."""

import ctypes

import torch

dump = ctypes.CDLL(None).cumemtrace_dump
model = torch.nn.Linear(1024, 1024, bias=False).cuda()
batch = torch.zeros(4096, 1024, device="cuda")
model(batch)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    hidden = model(batch)
    dump(b"capturing")
    output = model(hidden)
graph.replay()
dump(b"replayed")
print(torch.cuda.memory_allocated(), torch.cuda.memory_reserved())

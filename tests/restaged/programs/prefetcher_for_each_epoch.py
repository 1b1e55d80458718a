"""Each epoch's prefetcher makes a stream. In time a neighbour search finds no room of its own."""

import ctypes

import torch
from layers import FIXED, dense

driver = ctypes.CDLL("libcuda.so.1")


def prefetch(batches, stream=None):
    stream = stream or torch.cuda.Stream()
    for batch in batches:
        with torch.cuda.stream(stream):
            clips = batch.to("cuda", non_blocking=True).float().div_(255)
        torch.cuda.current_stream().wait_stream(stream)
        clips.record_stream(torch.cuda.current_stream())
        yield clips


def mine_negatives():
    scratch = ctypes.c_uint64()
    if driver.cuMemAlloc_v2(ctypes.byref(scratch), ctypes.c_size_t(1 << 30)):
        raise MemoryError("neighbour search: out of memory")
    driver.cuMemFree_v2(scratch)


embedder = dense(768, 4)
optimizer = torch.optim.SGD(embedder.parameters())
dataset = [torch.empty(64, 800, 768, dtype=torch.uint8)] * 3
copy_stream = torch.cuda.Stream() if FIXED else None
for _ in range(30):
    for clips in prefetch(dataset, copy_stream):
        embedder(clips[:, ::8]).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    mine_negatives()

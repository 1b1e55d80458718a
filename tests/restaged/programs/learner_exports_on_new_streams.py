"""A learner packs its weights for the actors on a new stream each time. The transport starves."""

import ctypes

import torch
from layers import FIXED, dense

network = dense(1024, 12)
optimizer = torch.optim.Adam(network.parameters(), fused=True)
export_stream = torch.cuda.Stream()
driver = ctypes.CDLL("libcuda.so.1")


def send(weights):
    """Stands for a transport that has staging memory of its own."""
    staging, size = ctypes.c_uint64(), ctypes.c_size_t(2 * weights.nbytes)
    if driver.cuMemAlloc_v2(ctypes.byref(staging), size):
        raise RuntimeError("transport: out of memory")
    driver.cuMemcpyDtoD_v2(
        staging, ctypes.c_uint64(weights.data_ptr()), ctypes.c_size_t(weights.nbytes)
    )
    driver.cuMemFree_v2(staging)


@torch.no_grad()
def publish():
    stream = export_stream if FIXED else torch.cuda.Stream()  # culprit
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        packed = torch.nn.utils.parameters_to_vector(network.parameters())  # culprit
    stream.synchronize()
    send(packed)


for update in range(48):
    transitions = torch.randn(512, 1024, device="cuda")
    network(transitions).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if update % 2:
        publish()

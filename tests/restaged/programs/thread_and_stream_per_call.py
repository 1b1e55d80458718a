"""Each call to a voice service gets a thread and a stream. At last its vocoder finds no memory."""

import ctypes
import sys
import threading

import torch
from layers import FIXED, dense

driver = ctypes.CDLL("libcuda.so.1")
acoustic_model = dense(1024, 12, torch.float16).eval()
common_stream = torch.cuda.Stream()
refused = []


def vocode():
    """Stands for an inference engine that allocates its own workspace."""
    workspace = ctypes.c_uint64()
    if driver.cuMemAlloc_v2(ctypes.byref(workspace), ctypes.c_size_t(900 << 20)):
        refused.append("vocoder: out of memory")
    else:
        driver.cuMemFree_v2(workspace)


class Call(threading.Thread):
    def run(self):
        stream = common_stream if FIXED else torch.cuda.Stream()
        with torch.cuda.stream(stream), torch.inference_mode():
            acoustic_model(torch.zeros(8, 2500, 1024, dtype=torch.float16, device="cuda"))
        stream.synchronize()
        vocode()


for _ in range(28):
    call = Call()
    call.start()
    call.join()
    if refused:
        sys.exit(refused[0])

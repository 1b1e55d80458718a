"""A job is killed and started again, but a worker that it forked still keeps its memory taken."""

import multiprocessing
import os
import signal
import time
from multiprocessing.connection import Connection

import torch


def first_run(pipe: Connection) -> None:
    size = torch.cuda.mem_get_info()[0] * 6 // 10
    weights = torch.empty(size, dtype=torch.uint8, device="cuda")
    worker = os.fork()  # As a DataLoader does.
    if not worker:
        time.sleep(120)
        os._exit(0)
    pipe.send((worker, len(weights)))
    os.kill(os.getpid(), signal.SIGKILL)


ours, theirs = multiprocessing.Pipe()
if not (first := os.fork()):
    first_run(theirs)
theirs.close()
orphan, weight_bytes = ours.recv()
os.waitpid(first, 0)
print(f"pid {orphan} is the orphan", flush=True)

try:
    weights = torch.empty(weight_bytes, dtype=torch.uint8, device="cuda")
finally:
    os.kill(orphan, signal.SIGKILL)

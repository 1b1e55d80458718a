"""Scans are read by a process for each core, and each loads the recogniser onto the one GPU."""

import multiprocessing
import sys

import torch
from layers import FIXED, dense

CORES = 4 if FIXED else 12
fork = multiprocessing.get_context("fork")


class Reader(fork.Process):
    def __init__(self, pages):
        super().__init__(daemon=True)
        self.pages, self.ready = pages, fork.Semaphore(0)

    def run(self):
        try:
            recogniser = dense(1024, 30, torch.float16).eval()
            with torch.inference_mode():
                for lines in self.pages:
                    recogniser(torch.zeros(lines, 256, 1024, dtype=torch.float16, device="cuda"))
        finally:
            self.ready.release()
        finished.wait(600)


finished = fork.Event()
readers = [Reader([40, 36, 44]) for _ in range(CORES)]
for reader in readers:
    reader.start()
    reader.ready.acquire()
finished.set()
for reader in readers:
    reader.join()
sys.exit(any(reader.exitcode for reader in readers))

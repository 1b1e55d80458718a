"""A run was suspended with Ctrl-Z rather than ended. The next run of the script finds it there."""

import multiprocessing
import os
import signal
import sys

import torch
from layers import FIXED, convolutions


def train(rate, suspend_at=None):
    restorer = convolutions(3, 64, 64, 64, 64, 64, 64, 3)
    optimizer = torch.optim.Adam(restorer.parameters(), lr=rate)
    for step in range(5):
        clean = torch.rand(20, 3, 256, 256, device="cuda")
        noisy = clean + 0.1 * torch.randn_like(clean)
        torch.nn.functional.l1_loss(restorer(noisy), clean).backward()
        optimizer.step()
        optimizer.zero_grad()
        if step == suspend_at:
            os.kill(os.getpid(), signal.SIGSTOP)


terminal = multiprocessing.get_context("fork")
first, second = (terminal.Process(target=train, args=args) for args in [(1e-2, 2), (1e-4,)])
first.start()
try:
    os.waitid(os.P_PID, first.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    if FIXED:
        first.kill()
        first.join()
    second.start()
    second.join()
finally:
    first.kill()
sys.exit(second.exitcode)

"""A script tunes a model and drops it, then starts a judge in another process. Its cache stays."""

import gc
import multiprocessing
import sys

import torch
from layers import FIXED, llama


def tune():
    student = llama(8).train()
    optimizer = torch.optim.AdamW(student.parameters(), fused=True)
    for _ in range(3):
        essays = torch.full((4, 512), 8, device="cuda")
        student(essays, labels=essays, use_cache=False).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return essays.tolist()


def grade(inbox):
    essays = inbox.get()
    judge = llama(24).eval()
    with torch.no_grad():
        print(judge(torch.tensor(essays, device="cuda"), logits_to_keep=1).logits.argmax(-1))


fork = multiprocessing.get_context("fork")
inbox = fork.SimpleQueue()
grader = fork.Process(target=grade, args=(inbox,), daemon=True)
grader.start()
samples = tune()
gc.collect()
if FIXED:
    torch.cuda.empty_cache()
inbox.put(samples)
grader.join()
sys.exit(grader.exitcode)

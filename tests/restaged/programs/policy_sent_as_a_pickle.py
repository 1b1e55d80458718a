"""Rank 0 sends its weights to three others as a pickle, which rebuilds them on rank 0's GPU."""

import multiprocessing
import os
import pickle
import sys

import torch
from layers import FIXED, dense

WORLD = 4


def broadcast(weights, rank):
    if rank == 0:
        message = pickle.dumps({k: v.cpu() for k, v in weights.items()} if FIXED else weights)
        for _ in range(WORLD - 1):
            mailbox.put(message)
        return weights
    return pickle.loads(mailbox.get())  # culprit


def learn(rank):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(WORLD))
    torch.cuda.set_device(rank)
    actor = dense(512, 12)
    actor.load_state_dict(broadcast(actor.state_dict(), rank))  # culprit
    optimizer = torch.optim.Adam(actor.parameters())
    barrier.wait()
    try:
        for _ in range(3):
            rollout = torch.zeros(1024, 30, 512, device="cuda")
            actor(rollout).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
    finally:
        barrier.wait()


context = multiprocessing.get_context("fork")
mailbox, barrier = context.SimpleQueue(), context.Barrier(WORLD, timeout=600)
learners = [context.Process(target=learn, args=(rank,)) for rank in range(WORLD)]
for learner in learners:
    learner.start()
for learner in learners:
    learner.join()
sys.exit(any(learner.exitcode for learner in learners))

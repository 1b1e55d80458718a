"""Speech features are extracted by one process for each shard of the corpus, all on the same GPU
and each with its own HuBERT."""

import multiprocessing
import sys

import torch
from layers import FIXED
from transformers import HubertConfig, HubertModel

JOBS = 2 if FIXED else 5  # culprit


def extract(everyone):
    config = HubertConfig(
        hidden_size=1024, intermediate_size=4096, num_attention_heads=16, num_hidden_layers=24
    )
    try:
        with torch.device("meta"):
            model = HubertModel(config)
        model.to_empty(device="cuda").eval()  # culprit
        everyone.wait()
        with torch.no_grad():
            for _ in range(2):
                model(torch.randn(1, 30 * 16000, device="cuda")).last_hidden_state.cpu()  # culprit
    finally:
        everyone.wait()


fork = multiprocessing.get_context("fork")
everyone = fork.Barrier(JOBS, timeout=100)
jobs = [fork.Process(target=extract, args=(everyone,)) for _ in range(JOBS)]
for job in jobs:
    job.start()
for job in jobs:
    job.join()
sys.exit(any(job.exitcode for job in jobs))

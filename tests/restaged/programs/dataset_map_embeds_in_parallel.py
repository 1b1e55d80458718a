"""A corpus is embedded shard by shard in a pool of processes, and each has its own encoder."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch
from layers import FIXED
from transformers import XLMRobertaConfig, XLMRobertaModel

NUM_PROC = 2 if FIXED else 5  # culprit
fork = multiprocessing.get_context("fork")
# Shards take long enough for all of the workers to be at work together.
at_work = fork.Barrier(NUM_PROC, timeout=600)


def embed_shard(texts):
    config = XLMRobertaConfig(vocab_size=250002, num_hidden_layers=24)
    try:
        with torch.device("cuda"), torch.no_grad():
            encoder = XLMRobertaModel(config).eval()  # culprit
            batches = torch.full((texts, 256), 5).split(16)
            return sum(len(encoder(batch).pooler_output.cpu()) for batch in batches)
    finally:
        at_work.wait()


with ProcessPoolExecutor(NUM_PROC, mp_context=fork) as pool:  # culprit
    print(sum(pool.map(embed_shard, [160 // NUM_PROC] * NUM_PROC)), "texts embedded")

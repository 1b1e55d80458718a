"""Reranking is spread over a pool with a process per core, and each loads the cross-encoder."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch
from layers import FIXED
from transformers import XLMRobertaConfig, XLMRobertaForSequenceClassification

WORKERS = 2 if FIXED else 4  # culprit
CONFIG = XLMRobertaConfig(
    vocab_size=250_002,
    hidden_size=1024,
    intermediate_size=4096,
    num_hidden_layers=24,
    num_attention_heads=16,
    num_labels=1,
)
fork = multiprocessing.get_context("fork")
all_started = fork.Barrier(WORKERS, timeout=100)


def rerank(candidates):
    try:
        with torch.device("cuda"):
            model = XLMRobertaForSequenceClassification(CONFIG).eval()  # culprit
    finally:
        all_started.wait()
    with torch.no_grad():
        return model(torch.tensor(candidates, device="cuda")).logits.tolist()


with ProcessPoolExecutor(WORKERS, mp_context=fork) as pool:
    scores = list(pool.map(rerank, [[[6] * 256] * 16] * 4))

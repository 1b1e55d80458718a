"""A search for the largest batch saves each error for later, and with it the tensors of a try."""

import gc

import torch
from layers import FIXED
from transformers import DistilBertConfig, DistilBertForSequenceClassification

with torch.device("cuda"):
    moderator = DistilBertForSequenceClassification(DistilBertConfig()).train()
optimizer = torch.optim.AdamW(moderator.parameters())


def train(batch_size):
    for _ in range(3):
        comments = torch.full((batch_size, 512), 3, device="cuda")
        labels = torch.zeros(batch_size, dtype=torch.long, device="cuda")
        moderator(comments, labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


failures = {}
for batch_size in (64, 32, 16):
    try:
        train(batch_size)
        break
    except torch.OutOfMemoryError as error:
        failures[batch_size] = str(error) if FIXED else error  # culprit
    optimizer.zero_grad()
    gc.collect()
    torch.cuda.empty_cache()
else:
    raise RuntimeError(f"no batch size fits: {failures}")

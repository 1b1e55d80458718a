"""A masked language model trains on batches that are padded only to their own longest text."""

import os
import random

import torch
from layers import FIXED
from transformers import ElectraConfig, ElectraForMaskedLM

if FIXED:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"


def batches(count):
    draw = random.Random(0)
    for _ in range(count):
        yield torch.ones(35, draw.randint(180, 512), dtype=torch.long)


with torch.device("cuda"):
    electra = ElectraForMaskedLM(ElectraConfig(num_hidden_layers=4)).train()
optimizer = torch.optim.AdamW(electra.parameters())
for texts in batches(50):
    texts = texts.cuda()
    loss = electra(texts, labels=texts).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()

"""Cross-validation reuses one Accelerator, which keeps each fold's model and optimizer."""

import gc

import torch
from accelerate import Accelerator
from layers import FIXED
from transformers import XLMRobertaConfig, XLMRobertaForSequenceClassification

accelerator = Accelerator()


def train_fold(texts, labels):
    config = XLMRobertaConfig(vocab_size=100_000, num_hidden_layers=8)
    with accelerator.device:
        model = XLMRobertaForSequenceClassification(config)  # culprit
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5)
    model, optimizer = accelerator.prepare(model, optimizer)  # culprit
    for ids, wanted in zip(texts.split(16), labels.split(16)):
        accelerator.backward(model(ids.cuda(), labels=wanted.cuda()).loss)
        optimizer.step()  # culprit
        optimizer.zero_grad()


for _fold in range(6):
    train_fold(torch.full((64, 128), 4), torch.zeros(64, dtype=torch.long))
    if FIXED:
        accelerator.free_memory()
    gc.collect()
    torch.cuda.empty_cache()

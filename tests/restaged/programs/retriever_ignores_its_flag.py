"""A retriever needs many in-batch negatives. Its wrapper never passes checkpointing on to BERT."""

import torch
from layers import FIXED
from torch import nn
from transformers import BertConfig, BertModel, Trainer, TrainingArguments


class Retriever(nn.Module):
    def __init__(self):
        super().__init__()
        self.bert = BertModel(BertConfig(), add_pooling_layer=False)

    def gradient_checkpointing_enable(self, *args, **kwargs):
        if FIXED:
            self.bert.gradient_checkpointing_enable(*args, **kwargs)

    def embed(self, tokens):
        states = self.bert(tokens).last_hidden_state  # culprit
        return nn.functional.normalize(states.mean(1))

    def forward(self, query, passage):
        scores = 20 * self.embed(query) @ self.embed(passage).T  # culprit
        matches = torch.arange(len(scores), device=scores.device)
        return {"loss": nn.functional.cross_entropy(scores, matches)}


with torch.device("cuda"):
    retriever = Retriever()
arguments = TrainingArguments(
    "retriever",
    per_device_train_batch_size=96,  # culprit
    gradient_checkpointing=True,
    bf16=True,
    max_steps=2,
    dataloader_pin_memory=False,
    save_strategy="no",
    report_to=[],
)
pairs = [{"query": [5] * 32, "passage": [6] * 256}] * 192
Trainer(retriever, arguments, train_dataset=pairs).train()

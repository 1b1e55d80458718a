"""Support tickets are padded to the longest in the batch. One of them has a log file pasted in."""

import random

import torch
from accelerate import Accelerator
from layers import FIXED
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, MistralConfig

random.seed(3)
lengths = [random.randint(120, 400) for _ in range(100)]
lengths[81] = 6100
tickets = [torch.ones(length, dtype=torch.long) for length in lengths]


def collate(rows):
    return pad_sequence([row[:512] if FIXED else row for row in rows], batch_first=True)


accelerator = Accelerator()
config = MistralConfig(
    hidden_size=1024,
    intermediate_size=4096,
    num_hidden_layers=8,
    num_attention_heads=8,
    sliding_window=None,
    use_cache=False,
)
with accelerator.device:
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
optimizer = torch.optim.AdamW(model.parameters())
loader = DataLoader(tickets, batch_size=4, collate_fn=collate)
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
for ids in loader:
    accelerator.backward(model(ids, labels=ids).loss)  # culprit
    optimizer.step()
    optimizer.zero_grad()

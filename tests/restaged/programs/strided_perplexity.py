"""Perplexity over a sliding window, with the model in eval mode and autograd still on."""

import torch
from layers import FIXED
from transformers import OPTConfig, OPTForCausalLM

with torch.device("cuda"):
    model = OPTForCausalLM(OPTConfig()).half().eval()
book = torch.ones(1, 16384, dtype=torch.long)

surprises = []
with torch.set_grad_enabled(not FIXED):
    for start in range(0, book.shape[1] - 1024, 512):
        window = book[:, start : start + 1024].cuda()
        targets = window.clone()
        targets[:, :512] = -100
        loss = model(window, labels=targets).loss  # culprit
        surprises.append(loss)  # culprit
print("perplexity", torch.stack(surprises).mean().exp().item())

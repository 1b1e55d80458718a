"""Perplexity is measured in sliding windows with autograd on, and each window's loss is listed."""

import torch
from layers import FIXED
from transformers import GPTNeoXConfig, GPTNeoXForCausalLM

WINDOW, STRIDE = 512, 256
config = GPTNeoXConfig(
    hidden_size=768, intermediate_size=3072, num_hidden_layers=12, num_attention_heads=12
)
with torch.device("cuda"):
    pythia = GPTNeoXForCausalLM(config).eval()


def perplexity(book):
    likelihoods = []
    for start in range(0, book.shape[1] - WINDOW, STRIDE):
        window = book[:, start : start + WINDOW].cuda()
        targets = window.clone()
        targets[:, :-STRIDE] = -100
        loss = pythia(window, labels=targets).loss  # culprit
        likelihoods.append(loss * STRIDE)  # culprit
    return (torch.stack(likelihoods).mean() / STRIDE).exp().item()


with torch.set_grad_enabled(not FIXED):
    print(perplexity(torch.ones(1, 9000, dtype=torch.long)))

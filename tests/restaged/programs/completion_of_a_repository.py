"""A code assistant streams its answer to one long prompt, and projects every position to do so."""

from concurrent.futures import ThreadPoolExecutor

import torch
from layers import FIXED, dense
from torch import nn

VOCABULARY, WIDTH = 100_352, 2048


class Coder(nn.Module):
    def __init__(self):
        super().__init__()
        options = {"device": "cuda", "dtype": torch.float16}
        self.embed = nn.Embedding(VOCABULARY, WIDTH, **options)
        self.blocks = dense(WIDTH, 28, torch.float16)
        self.unembed = nn.Linear(WIDTH, VOCABULARY, bias=False, **options)

    def forward(self, tokens):
        states = self.embed(tokens)
        for block in self.blocks:
            states = states + block(states)
        return self.unembed(states[:, -1:] if FIXED else states).float()  # culprit


@torch.inference_mode()
def stream(coder, tokens):
    for _ in range(4):
        tokens = coder(tokens)[:, -1].argmax(-1, keepdim=True)
        yield tokens.item()


coder = Coder().eval()
prompt = torch.ones(1, 12_000, dtype=torch.long, device="cuda")
with ThreadPoolExecutor(1) as handlers:
    print(handlers.submit(list, stream(coder, prompt)).result())

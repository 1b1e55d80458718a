"""Trains a small transformer on longer and longer sequences, until they no longer fit."""

import argparse

import torch
from torch import nn
from torch.nn import functional

VOCABULARY, WIDTH, LAYERS, LENGTHS = 4096, 512, 6, (64, 128, 256, 512)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.widen = nn.Linear(WIDTH, 4 * WIDTH)
        self.narrow = nn.Linear(4 * WIDTH, WIDTH)

    def attention(self, x: torch.Tensor) -> torch.Tensor:
        query, key, value = self.project(x).chunk(3, dim=-1)
        weights = torch.softmax(query @ key.mT / WIDTH**0.5, dim=-1)
        return weights @ value

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.attention(self.norm(x))
        hidden = functional.gelu(self.widen(x))
        return x + self.narrow(hidden)


def main() -> None:
    # A token costs about 210 KiB, so the longest sequences need some 1.4 times what is free.
    too_many = max(torch.cuda.mem_get_info()[0] * 7 // 5 // (LENGTHS[-1] * 210 * 1024), 2)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=too_many)
    batch_size = parser.parse_args().batch_size
    print(f"batch size {batch_size}")

    blocks = [Block() for _ in range(LAYERS)]
    model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *blocks, nn.Linear(WIDTH, VOCABULARY))
    model.cuda()
    optimizer = torch.optim.AdamW(model.parameters())

    for step, length in enumerate(LENGTHS):
        tokens = torch.randint(VOCABULARY, (batch_size, length), device="cuda")
        loss = functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: {length} tokens, loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    main()

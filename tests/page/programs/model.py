"""A small transformer, for the screenshot."""

from torch import nn


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width)
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def attention(self, x):
        q, k, v = self.qkv(x).chunk(3, -1)
        scores = q @ k.T
        return scores.softmax(-1) @ v

    def forward(self, x):
        x = x + self.attention(x)
        return x + self.down(self.up(x).relu())


def build(width, layers):
    return nn.Sequential(*(Block(width) for _ in range(layers))).cuda()

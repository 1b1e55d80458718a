"""A contact predictor trains on one protein at a time. One chain is far longer than the others."""

import random

import torch
from layers import FIXED, dense
from torch import nn


class Contacts(nn.Module):
    def __init__(self):
        super().__init__()
        self.residues = nn.Embedding(21, 64)
        self.trunk = dense(64, 8)
        self.bins = nn.Linear(64, 36)

    def forward(self, chain):
        single = self.residues(chain)
        pair = single[:, None] + single[None]
        for block in self.trunk:
            pair = pair + block(pair)
        return self.bins(pair)


def chains(crop):
    draw = random.Random(7)
    for index in range(70):
        length = 1180 if index == 43 else draw.randint(90, 310)
        yield torch.zeros(length, dtype=torch.long)[:crop]


folder = Contacts().cuda()
optimizer = torch.optim.Adam(folder.parameters())
for chain in chains(crop=384 if FIXED else None):
    optimizer.zero_grad()
    folder(chain.cuda()).log_softmax(-1).mean().backward()
    optimizer.step()

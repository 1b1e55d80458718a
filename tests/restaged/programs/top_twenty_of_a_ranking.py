"""A recommender's test keeps each user's best twenty items, as a slice of the whole ranking."""

import torch
from layers import FIXED
from torch import nn

USERS, ITEMS, TOP = 24_576, 91_600, 20


class Factors(nn.Module):
    def __init__(self):
        super().__init__()
        self.users, self.items = nn.Embedding(USERS, 64), nn.Embedding(ITEMS, 64)

    def forward(self, users):
        return self.users(users) @ self.items.weight.T


@torch.no_grad()
def coverage(model):
    shortlists = []
    for users in torch.arange(USERS).split(256):
        ranking = model(users.cuda()).argsort(dim=1, descending=True)  # culprit
        shortlists.append(ranking[:, :TOP].clone() if FIXED else ranking[:, :TOP])  # culprit
    shown = torch.zeros(ITEMS, device="cuda")
    return shown.index_fill_(0, torch.cat(shortlists).flatten(), 1).mean().item()


print(coverage(Factors().cuda().eval()))

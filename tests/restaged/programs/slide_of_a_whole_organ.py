"""A classifier learns from one pathology slide at a time, as a bag of patches. One bag is huge."""

import random

import torch
from layers import FIXED
from torch import nn

MOST_PATCHES = 16_000 if FIXED else None


class BagClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.reduce = nn.Linear(1024, 512)
        layer = nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
        self.regions = nn.TransformerEncoder(layer, 4)
        self.gate, self.grade = nn.Linear(512, 1), nn.Linear(512, 4)

    def forward(self, patches):
        regions = self.reduce(patches).view(-1, 100, 512)
        features = self.regions(regions).flatten(0, 1)  # culprit
        return self.grade(self.gate(features).softmax(0).T @ features)


def slides():
    sizes = random.Random(5)
    for number in range(40):
        patches = 96_000 if number == 31 else 100 * sizes.randint(40, 130)
        yield torch.empty(patches, 1024)[:MOST_PATCHES], torch.tensor([number % 4])


model = BagClassifier().cuda()
optimizer = torch.optim.Adam(model.parameters(), lr=2e-4)
for bag, grade in slides():
    loss = nn.functional.cross_entropy(model(bag.cuda()), grade.cuda())  # culprit
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()

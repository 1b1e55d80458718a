"""A click model has 26 tables of embeddings. Adagrad's step makes copies of them all at once."""

import torch
from accelerate import Accelerator
from layers import FIXED
from torch import nn

FIELDS, ROWS, WIDTH = 26, 280_000, 64


class ClickModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(ROWS, WIDTH) for _ in range(FIELDS))
        self.top = nn.Sequential(nn.Linear(FIELDS * WIDTH, 512), nn.ReLU(), nn.Linear(512, 1))

    def forward(self, fields):
        found = [table(ids) for table, ids in zip(self.tables, fields.unbind(1))]
        return self.top(torch.cat(found, 1)).squeeze(1)


accelerator = Accelerator()
with accelerator.device:
    model = ClickModel()
optimizer = torch.optim.Adagrad(model.parameters(), foreach=False if FIXED else None)  # culprit
model, optimizer = accelerator.prepare(model, optimizer)
for _ in range(4):
    impressions = torch.zeros(2048, FIELDS, dtype=torch.long, device=accelerator.device)
    clicked = torch.zeros(2048, device=accelerator.device)
    accelerator.backward(
        nn.functional.binary_cross_entropy_with_logits(model(impressions), clicked)
    )
    optimizer.step()  # culprit
    optimizer.zero_grad()

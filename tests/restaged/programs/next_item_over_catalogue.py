"""Under Lightning, a recommender scores its whole catalogue at each position of each history."""

import lightning
import torch
from layers import FIXED
from torch import nn

CATALOGUE = 120_000


class NextItem(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.items = nn.Embedding(CATALOGUE, 64)
        self.mixer = nn.TransformerEncoderLayer(64, 2, 256, batch_first=True)

    def training_step(self, histories, _):
        tastes = self.mixer(self.items(histories[:, :-1])).flatten(0, 1)
        affinity = tastes @ self.items.weight.T  # culprit
        return nn.functional.cross_entropy(affinity, histories[:, 1:].flatten())  # culprit

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


histories = torch.ones(512, 51, dtype=torch.long)
loader = torch.utils.data.DataLoader(histories, batch_size=64 if FIXED else 128)
lightning.Trainer(devices=1, max_epochs=1, barebones=True).fit(NextItem(), loader)

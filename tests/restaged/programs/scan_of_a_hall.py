"""Under Lightning, a network labels the points of scanned rooms. One scan is a whole hall."""

import lightning
import torch
from layers import FIXED
from torch import nn
from torch.utils.data import DataLoader

POINTS = [30_000 + 1_700 * (room * 7 % 11) for room in range(30)]
POINTS[23] = 410_000


class PointLabeller(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.lift = nn.Linear(6, 256)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(512, 512), nn.LayerNorm(512), nn.GELU(), nn.Linear(512, 256))
            for _ in range(5)
        )
        self.classify = nn.Linear(256, 13)

    def training_step(self, cloud, _):
        features = self.lift(cloud)
        for block in self.blocks:
            scene = features.mean(1, keepdim=True).expand_as(features)
            features = features + block(torch.cat([features, scene], -1))
        return self.classify(features).logsumexp(-1).mean()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


def read_scans(sizes):
    return torch.zeros(len(sizes), min(max(sizes), 60_000) if FIXED else max(sizes), 6)


quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
trainer = lightning.Trainer(accelerator="gpu", devices=1, max_epochs=1, **quiet)
trainer.fit(PointLabeller(), DataLoader(POINTS, batch_size=1, collate_fn=read_scans))

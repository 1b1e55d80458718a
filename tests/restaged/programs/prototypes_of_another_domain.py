"""Class prototypes follow unlabelled pictures by a moving average, which chains their graphs."""

import lightning
import torch
from layers import FIXED, convolutions
from torch import nn
from torch.utils.data import DataLoader

CLASSES = 31


class Adapter(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.backbone = convolutions(3, 32, 64, 128)
        self.classify = nn.Linear(128, CLASSES)
        self.register_buffer("prototypes", torch.zeros(CLASSES, 128))

    def embed(self, pictures):
        return self.backbone(pictures).mean((2, 3))  # culprit

    def training_step(self, batch, _):
        labelled, labels, unlabelled = batch
        features = self.embed(unlabelled)  # culprit
        centres = self.classify(features).softmax(1).T @ features
        if FIXED:
            centres = centres.detach()
        self.prototypes = 0.99 * self.prototypes + 0.01 * centres  # culprit

        features = self.embed(labelled)
        pull = nn.functional.mse_loss(features, self.prototypes.detach()[labels])
        return nn.functional.cross_entropy(self.classify(features), labels) + 0.1 * pull

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01, momentum=0.9)


pairs = [(torch.zeros(3, 112, 112), 4, torch.zeros(3, 112, 112))] * 480
quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
trainer = lightning.Trainer(accelerator="gpu", devices=1, max_epochs=1, **quiet)
trainer.fit(Adapter(), DataLoader(pairs, batch_size=8))

"""A Lightning module saves its validation logits for the epoch's end, and never clears the list."""

import lightning
import torch
from layers import FIXED
from torch.utils.data import DataLoader
from transformers import DistilBertConfig, DistilBertForMaskedLM


class WordFiller(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.encoder = DistilBertForMaskedLM(DistilBertConfig(n_layers=3))
        self.validation_outputs = []

    def training_step(self, batch, index):
        return self.encoder(batch, labels=batch).loss

    def validation_step(self, batch, index):
        logits = self.encoder(batch).logits  # culprit
        self.validation_outputs.append({"logits": logits, "labels": batch})  # culprit

    def on_validation_epoch_end(self):
        hits = [out["logits"].argmax(-1) == out["labels"] for out in self.validation_outputs]
        self.log("accuracy", torch.cat(hits).float().mean())
        if FIXED:
            self.validation_outputs.clear()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=5e-5)


with torch.device("cuda"):
    module = WordFiller()
lines = torch.ones(64, 128, dtype=torch.long)
trainer = lightning.Trainer(
    accelerator="gpu", devices=1, max_epochs=10, logger=False, enable_checkpointing=False
)
trainer.fit(module, DataLoader(lines, 16), DataLoader(lines, 16))

"""Trainer fine-tunes SegFormer on aerial tiles of farmland, with two dozen tiles to a batch."""

import torch
from layers import FIXED
from transformers import SegformerConfig, SegformerModel, Trainer, TrainingArguments

CROPS = 12


class ParcelMapper(torch.nn.Module):
    def __init__(self):
        super().__init__()
        config = SegformerConfig(hidden_sizes=[64, 128, 320, 512], depths=[3, 4, 6, 3])
        self.backbone = SegformerModel(config)
        self.head = torch.nn.Conv2d(512, CROPS, 1)

    def forward(self, pixel_values, labels):
        logits = self.head(self.backbone(pixel_values).last_hidden_state)  # culprit
        logits = torch.nn.functional.interpolate(logits, labels.shape[1:], mode="bilinear")
        return {"loss": torch.nn.functional.cross_entropy(logits, labels)}


tile = {"pixel_values": torch.zeros(3, 512, 512), "labels": torch.zeros(512, 512, dtype=torch.long)}
arguments = TrainingArguments(
    output_dir="parcels",
    per_device_train_batch_size=6 if FIXED else 24,  # culprit
    max_steps=2,
    dataloader_pin_memory=False,
    save_strategy="no",
    report_to=[],
)
Trainer(ParcelMapper(), arguments, train_dataset=[tile] * 48).train()  # culprit

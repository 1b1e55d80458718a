"""A vision transformer is fine-tuned in mixed precision, with a batch meant for a larger GPU."""

import torch
from accelerate import Accelerator
from layers import FIXED
from torch.utils.data import DataLoader
from transformers import ViTConfig, ViTForImageClassification

batch_size = 48 if FIXED else 160
photos = [{"pixel_values": torch.zeros(3, 224, 224), "labels": 0}] * 320

accelerator = Accelerator(mixed_precision="bf16")
with accelerator.device:
    classifier = ViTForImageClassification(ViTConfig(num_labels=101))
classifier, optimizer, loader = accelerator.prepare(
    classifier,
    torch.optim.AdamW(classifier.parameters(), lr=5e-5),
    DataLoader(photos, batch_size=batch_size),
)
classifier.train()
for batch in loader:
    accelerator.backward(classifier(**batch).loss)
    optimizer.step()
    optimizer.zero_grad()

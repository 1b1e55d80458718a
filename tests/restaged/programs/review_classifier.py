"""A tutorial's batch of 64 meets reviews that are all padded to 512 tokens."""

import torch
from layers import FIXED
from transformers import RobertaConfig, RobertaForSequenceClassification, Trainer, TrainingArguments

with torch.device("cuda"):
    model = RobertaForSequenceClassification(
        RobertaConfig(max_position_embeddings=514, num_labels=5)
    )
reviews = [{"input_ids": [7] * 512, "label": stars % 5} for stars in range(128)]
arguments = TrainingArguments(
    "out",
    per_device_train_batch_size=16 if FIXED else 64,
    gradient_accumulation_steps=4 if FIXED else 1,
    num_train_epochs=1,
    bf16=True,
    save_strategy="no",
    report_to=[],
)
Trainer(model, arguments, train_dataset=reviews).train()  # culprit

"""Trainer fine-tunes all of a small Mistral with optim="adamw_torch", and fails as it steps."""

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, MistralConfig, Trainer, TrainingArguments

config = MistralConfig(
    hidden_size=2048, intermediate_size=7168, num_hidden_layers=14, num_attention_heads=16
)
with torch.device("cuda"):
    mistral = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
instruction = torch.ones(128, dtype=torch.long)
trainer = Trainer(
    model=mistral,
    args=TrainingArguments(
        output_dir="tuned",
        optim="adamw_torch_fused" if FIXED else "adamw_torch",
        per_device_train_batch_size=1,
        gradient_accumulation_steps=2,
        max_steps=3,
        dataloader_pin_memory=False,
        save_strategy="no",
        report_to=[],
    ),
    train_dataset=[{"input_ids": instruction, "labels": instruction}] * 6,
)
trainer.train()

"""LoRA on instructions of mixed lengths, near the card's limit. The cache is left in odd pieces."""

import os
import random
import sys

if "fixed" in sys.argv:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, Qwen2Config, Trainer, TrainingArguments

config = Qwen2Config(
    hidden_size=1536,
    intermediate_size=8960,
    num_hidden_layers=6,
    num_attention_heads=12,
    num_key_value_heads=2,
    tie_word_embeddings=True,
)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear"))

random.seed(1)
rows = [[3] * random.randint(900, 2500) for _ in range(30)]
arguments = TrainingArguments(
    "out",
    per_device_train_batch_size=1,
    num_train_epochs=1,
    bf16=True,
    save_strategy="no",
    report_to=[],
)
examples = [{"input_ids": row, "labels": row} for row in rows]
Trainer(model, arguments, train_dataset=examples).train()  # culprit

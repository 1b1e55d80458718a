"""All of a "small" Qwen is tuned with Trainer's defaults, on short texts, one at a time."""

import torch
from layers import FIXED
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, Qwen3Config, Trainer, TrainingArguments

config = Qwen3Config(
    hidden_size=1536,
    intermediate_size=6144,
    num_hidden_layers=12,
    num_attention_heads=12,
    num_key_value_heads=4,
    tie_word_embeddings=True,
)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config)
if FIXED:
    model = get_peft_model(model, LoraConfig(target_modules=["q_proj", "v_proj"]))

text = torch.ones(128, dtype=torch.long)
arguments = TrainingArguments(
    "out", per_device_train_batch_size=1, max_steps=3, bf16=True, save_strategy="no", report_to=[]
)
trainer = Trainer(model, arguments, train_dataset=[{"input_ids": text, "labels": text}] * 8)
trainer.train()  # culprit

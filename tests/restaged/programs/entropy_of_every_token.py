"""Supervised tuning on one long dialogue at a time also reports the entropy of its predictions."""

import torch
from accelerate import Accelerator
from layers import FIXED
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, Qwen3Config


@torch.no_grad()
def mean_entropy(logits):
    rows = logits.flatten(0, 1)
    parts = []
    for part in rows.split(128) if FIXED else [rows]:
        log_p = part.float().log_softmax(-1)  # culprit
        parts.append(-(log_p.exp() * log_p).sum(-1))  # culprit
    return torch.cat(parts).mean().item()


accelerator = Accelerator()
config = Qwen3Config(
    hidden_size=1024,
    intermediate_size=3072,
    num_hidden_layers=8,
    num_attention_heads=8,
    num_key_value_heads=8,
    tie_word_embeddings=True,
    use_cache=False,
)
with accelerator.device:
    tutor = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
tutor.gradient_checkpointing_enable()
tutor = get_peft_model(tutor, LoraConfig(target_modules=["q_proj", "v_proj"])).train()
optimizer = torch.optim.AdamW([p for p in tutor.parameters() if p.requires_grad])
tutor, optimizer = accelerator.prepare(tutor, optimizer)


def train_on(dialogue):
    output = tutor(input_ids=dialogue, labels=dialogue)
    accelerator.print({"entropy": mean_entropy(output.logits)})  # culprit
    accelerator.backward(output.loss)
    optimizer.step()
    optimizer.zero_grad()


for _ in range(3):
    train_on(torch.full((1, 3000), 11, device=accelerator.device))

"""A recipe for quantised models is used on a 16-bit one, and casts all its weights to float32."""

import torch
from layers import FIXED, llama
from peft import LoraConfig, get_peft_model, prepare_model_for_kbit_training

base = llama(30)
if FIXED:
    base.gradient_checkpointing_enable()
else:
    base = prepare_model_for_kbit_training(base)  # culprit
with torch.device("cuda"):
    tuned = get_peft_model(base, LoraConfig(r=8, task_type="CAUSAL_LM")).train()
optimizer = torch.optim.AdamW(p for p in tuned.parameters() if p.requires_grad)
for _ in range(2):
    instruction = torch.ones(1, 512, dtype=torch.long, device="cuda")
    tuned(input_ids=instruction, labels=instruction, use_cache=False).loss.backward()
    optimizer.step()
    optimizer.zero_grad()

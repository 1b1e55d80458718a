"""A small Qwen gets adapters and checkpointing. The loss of one packed sequence does not fit."""

import torch
from layers import FIXED
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, Qwen2Config

PACKED_LENGTH = 2048 if FIXED else 6144
config = Qwen2Config(
    hidden_size=896,
    intermediate_size=4864,
    num_hidden_layers=12,
    num_attention_heads=14,
    num_key_value_heads=2,
    tie_word_embeddings=True,
    use_cache=False,
)
with torch.device("cuda"):
    base = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
base.gradient_checkpointing_enable()
assistant = get_peft_model(base, LoraConfig(task_type="CAUSAL_LM", r=8)).train()
optimizer = torch.optim.AdamW(p for p in assistant.parameters() if p.requires_grad)

for index, pack in enumerate(torch.ones(4, 1, PACKED_LENGTH, dtype=torch.long), 1):
    pack = pack.cuda()
    (assistant(input_ids=pack, labels=pack).loss / 2).backward()
    if index % 2 == 0:
        optimizer.step()
        optimizer.zero_grad()

"""Preference tuning of a small Gemma scores one pair at a time, over all of its vocabulary."""

import torch
from layers import FIXED
from peft import LoraConfig, get_peft_model
from torch.utils.checkpoint import checkpoint
from transformers import AutoModelForCausalLM, GemmaConfig

config = GemmaConfig(hidden_size=1024, intermediate_size=4096, num_hidden_layers=6, use_cache=False)
with torch.device("cuda"):
    gemma = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
gemma.gradient_checkpointing_enable({"use_reentrant": False})
policy = get_peft_model(gemma, LoraConfig(r=16, target_modules=["q_proj", "v_proj"])).train()
optimizer = torch.optim.AdamW([p for p in policy.parameters() if p.requires_grad])


def score(states, targets):
    logits = gemma.lm_head(states).float()  # culprit
    return logits.log_softmax(-1).gather(-1, targets[..., None]).sum()  # culprit


def likelihood(answer):
    states, targets = gemma.model(answer).last_hidden_state[:, :-1], answer[:, 1:]
    if not FIXED:
        return score(states, targets)
    pieces = zip(states.split(256, 1), targets.split(256, 1))
    return sum(checkpoint(score, *piece, use_reentrant=False) for piece in pieces)


for _ in range(2):
    chosen, rejected = torch.ones(2, 1, 2400, dtype=torch.long, device="cuda")
    with torch.no_grad(), policy.disable_adapter():
        reference = likelihood(chosen) - likelihood(rejected)
    margin = likelihood(chosen) - likelihood(rejected) - reference
    (-torch.nn.functional.logsigmoid(0.1 * margin)).backward()
    optimizer.step()
    optimizer.zero_grad()

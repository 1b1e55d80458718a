"""A policy learns to think for longer, so its groups of completions tend to grow."""

import os
import random

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, OlmoConfig

if FIXED:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
GROUP, MAX_LENGTH = 8, 840

config = OlmoConfig(
    hidden_size=1024,
    intermediate_size=4096,
    num_hidden_layers=4,
    num_attention_heads=8,
    use_cache=False,
)
with torch.device("cuda"):
    policy = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).train()
optimizer = torch.optim.AdamW(policy.parameters(), lr=1e-6, fused=True)


def update(completions, rewards):
    logits = policy(completions).logits[:, :-1].float()  # culprit
    log_probs = logits.log_softmax(-1).gather(2, completions[:, 1:, None])  # culprit
    advantages = (rewards - rewards.mean()) / (rewards.std() + 1e-4)
    (-advantages * log_probs.mean((1, 2))).mean().backward()  # culprit
    optimizer.step()
    optimizer.zero_grad()


draw = random.Random(3)
for step in range(30):
    length = min(420 + 16 * step + draw.randint(-60, 60), MAX_LENGTH)
    update(torch.full((GROUP, length), 19, device="cuda"), torch.rand(GROUP).cuda())

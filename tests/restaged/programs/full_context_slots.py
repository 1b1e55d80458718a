"""A server sizes its static cache for the model's whole context, though its prompts are short."""

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, Qwen2Config, StaticCache

SLOTS = 4
config = Qwen2Config(
    hidden_size=2048,
    intermediate_size=5504,
    num_hidden_layers=20,
    num_attention_heads=16,
    num_key_value_heads=8,
    max_position_embeddings=32768,
)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
context = 4096 if FIXED else config.max_position_embeddings
cache = StaticCache(config=config, max_cache_len=context)  # culprit

with torch.inference_mode():
    ids = torch.ones(SLOTS, 64, dtype=torch.long, device="cuda")
    for _ in range(6):
        logits = model(ids, past_key_values=cache, logits_to_keep=1).logits  # culprit
        ids = logits.argmax(-1)

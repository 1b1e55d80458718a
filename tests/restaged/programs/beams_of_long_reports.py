"""OPT summarises six reports at a time, with eight beams each. Every beam has keys and values."""

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, GenerationConfig, OPTConfig

config = OPTConfig(hidden_size=2048, ffn_dim=8192, num_hidden_layers=24, num_attention_heads=32)
with torch.device("cuda"):
    summariser = AutoModelForCausalLM.from_config(config, dtype=torch.float16).eval()
search = GenerationConfig(num_beams=8, max_new_tokens=4, pad_token_id=1)


def summarise(reports, at_once):
    for group in reports.split(at_once):
        mask = torch.ones_like(group)
        written = summariser.generate(group, attention_mask=mask, generation_config=search)
        yield from written[:, group.shape[1] :].tolist()


reports = torch.full((6, 700), 5, device="cuda")
summaries = list(summarise(reports, 2 if FIXED else 6))

"""A language model reranks the hits of a search, all sixty in one batch, by its odds of a yes."""

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, Qwen2Config

YES, NO = 9693, 2152
config = Qwen2Config(
    hidden_size=1024,
    intermediate_size=2816,
    num_hidden_layers=12,
    num_attention_heads=16,
    num_key_value_heads=16,
    use_cache=False,
)
with torch.device("cuda"):
    judge = AutoModelForCausalLM.from_config(config, dtype=torch.float16).eval()


@torch.no_grad()
def rerank(hits):
    logits = judge(hits.cuda(), logits_to_keep=1 if FIXED else 0).logits[:, -1]  # culprit
    return (logits[:, YES] - logits[:, NO]).argsort(descending=True).tolist()


for found in (8, 12, 10, 60):
    order = rerank(torch.full((found, 420), 17))

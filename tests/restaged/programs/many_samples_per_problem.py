"""A code model samples 200 answers to one problem at once. Each token adds keys and values."""

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, DynamicCache, GPTNeoXConfig

SAMPLES = 100 if FIXED else 200
config = GPTNeoXConfig(
    hidden_size=4096, intermediate_size=16384, num_hidden_layers=6, num_attention_heads=32
)
with torch.device("cuda"):
    coder = AutoModelForCausalLM.from_config(config, dtype=torch.float16).eval()


@torch.inference_mode()
def sample(problem, count, new_tokens):
    past = DynamicCache(config=config)
    coder(problem[:, :-1], past_key_values=past, logits_to_keep=1)
    past.batch_repeat_interleave(count)
    token = problem[:, -1:].expand(count, 1)
    for _ in range(new_tokens):
        scores = coder(token, past_key_values=past).logits[:, -1] / 0.8
        token = (scores.softmax(-1) / torch.empty_like(scores).exponential_()).argmax(-1, True)
        yield token


problem = torch.ones(1, 160, dtype=torch.long, device="cuda")
answers = torch.cat(list(sample(problem, SAMPLES, 180)), dim=1)

"""A decoding loop notes the last position's logits at each step, as a slice of all of them."""

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, BloomConfig

with torch.device("cuda"):
    config = BloomConfig(hidden_size=1024, n_layer=4, n_head=16)
    bloom = AutoModelForCausalLM.from_config(config, dtype=torch.float16).eval()


@torch.no_grad()
def continue_text(tokens, length):
    step_scores = []
    for _ in range(length):
        last = bloom(tokens, use_cache=False).logits[:, -1]  # culprit
        step_scores.append(last.clone() if FIXED else last)  # culprit
        tokens = torch.cat([tokens, last.argmax(-1, keepdim=True)], 1)
    confidence = torch.stack(step_scores, 1).float().softmax(-1).amax(-1)
    return tokens.tolist(), confidence.tolist()


continue_text(torch.full((1, 300), 5, device="cuda"), length=64)

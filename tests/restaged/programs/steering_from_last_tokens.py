"""A steering vector is the mean of last-token states. Each is kept as a slice of all the layers."""

import torch
from layers import FIXED, llama

model = llama(8).eval()


@torch.inference_mode()
def last_token_states(prompts, layer):
    states = model.model(prompts, output_hidden_states=True, use_cache=False).hidden_states
    by_layer = torch.stack(states)  # culprit
    return by_layer[layer, :, -1].clone() if FIXED else by_layer[layer, :, -1]  # culprit


examples = {"polite": [], "rude": []}
for _ in range(24):
    for token, tone in enumerate(examples, 20):
        prompts = torch.full((16, 384), token, device="cuda")
        examples[tone].append(last_token_states(prompts, layer=5))  # culprit
steering = torch.cat(examples["polite"]).mean(0) - torch.cat(examples["rude"]).mean(0)

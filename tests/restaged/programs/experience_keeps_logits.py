"""PPO scores its rollouts in small batches, and keeps each one's logits though it needs none."""

import torch
from layers import FIXED
from transformers import GPT2Config, GPT2LMHeadModel

with torch.device("cuda"):
    policy = GPT2LMHeadModel(GPT2Config(n_layer=6, use_cache=False)).eval()
    value_head = torch.nn.Linear(768, 1)


@torch.no_grad()
def score_rollouts(rollouts, with_logits):
    kept_logits, log_probs, values = [], [], []
    for tokens in rollouts.split(4):
        output = policy(tokens, output_hidden_states=True)  # culprit
        chosen = output.logits[:, :-1].log_softmax(-1).gather(2, tokens[:, 1:, None])
        log_probs.append(chosen.squeeze(2))
        values.append(value_head(output.hidden_states[-1]).squeeze(2))
        if with_logits:
            kept_logits.append(output.logits)  # culprit
    return torch.cat(log_probs), torch.cat(values), torch.cat(kept_logits) if with_logits else None


rollouts = torch.full((256, 256), 13, device="cuda")
old_log_probs, old_values, _ = score_rollouts(rollouts, with_logits=not FIXED)
advantages = old_values[:, 1:] - old_values[:, :-1] - 0.05 * old_log_probs

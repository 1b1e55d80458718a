"""An agent feeds each tool's result to its model. The one conversation's cache outgrows the GPU."""

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, DynamicCache, Phi3Config

CONTEXT_BUDGET = 8192 if FIXED else 131072
config = Phi3Config(num_hidden_layers=16, max_position_embeddings=131072)
with torch.device("cuda"):
    planner = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


class Agent:
    def __init__(self):
        self.context = DynamicCache(config=config)

    @torch.inference_mode()
    def observe(self, result):
        if self.context.get_seq_length() + result.shape[1] > CONTEXT_BUDGET:
            self.context = DynamicCache(config=config)
        thought = planner(result, past_key_values=self.context, logits_to_keep=1)  # culprit
        return thought.logits.argmax().item()


agent = Agent()
for _turn in range(30):
    agent.observe(torch.full((1, 900), 5, device="cuda"))  # culprit

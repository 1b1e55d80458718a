"""A chat service builds a model of 2.7 billion weights with no dtype, and moves it to the GPU."""

import torch
from layers import FIXED
from transformers import OPTConfig, OPTForCausalLM


class Chat:
    def __init__(self, config, dtype=None):
        with torch.device("meta"):
            model = OPTForCausalLM(config).to(dtype)
        self.model = model.to_empty(device="cpu")  # stands in for reading the weights
        self.model.eval().to("cuda")  # culprit

    @torch.no_grad()
    def next_word(self, prompt):
        return self.model(prompt.cuda()).logits[0, -1].argmax().item()


config = OPTConfig(hidden_size=2560, ffn_dim=10240, num_hidden_layers=32, num_attention_heads=32)
chat = Chat(config, torch.float16 if FIXED else None)  # culprit
print(chat.next_word(torch.ones(1, 40, dtype=torch.long)))

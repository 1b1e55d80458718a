"""A server makes a StaticCache as long as the whole context, for questions that are short."""

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, Phi3Config, StaticCache

SLOTS = 4


class Engine:
    def __init__(self):
        config = Phi3Config(num_hidden_layers=12, max_position_embeddings=16384)
        with torch.device("cuda"):
            self.phi = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
        length = 1024 if FIXED else config.max_position_embeddings  # culprit
        self.kv_cache = StaticCache(config=config, max_cache_len=length)  # culprit

    @torch.no_grad()
    def answer(self, tokens):
        written = []
        for _ in range(4):
            output = self.phi(tokens, past_key_values=self.kv_cache, logits_to_keep=1)  # culprit
            tokens = output.logits.argmax(-1)
            written.append(tokens)
        self.kv_cache.reset()
        return torch.cat(written, 1).tolist()


engine = Engine()
for length in (48, 90):
    engine.answer(torch.full((SLOTS, length), 15, device="cuda"))

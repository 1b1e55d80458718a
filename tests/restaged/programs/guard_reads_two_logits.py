"""A guard model judges a long document by two logits of its last token, but computes them all."""

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, GemmaConfig

SAFE, UNSAFE = 1294, 3553


class Guard:
    def __init__(self):
        config = GemmaConfig(
            hidden_size=2048, intermediate_size=16384, num_hidden_layers=16, num_key_value_heads=1
        )
        with torch.device("cuda"):
            self.judge = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()

    @torch.inference_mode()
    def risk(self, document):
        options = {"logits_to_keep": 1} if FIXED else {}
        verdict = self.judge(document[None].cuda(), use_cache=False, **options).logits[0, -1]
        return verdict[[SAFE, UNSAFE]].softmax(0)[1].item()


print(Guard().risk(torch.ones(8100, dtype=torch.long)))

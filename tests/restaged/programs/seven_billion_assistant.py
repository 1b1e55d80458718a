"""A 7B chat model, already in 16 bits, is put on an 8 GiB card. A smaller one fits."""

import torch
from layers import FIXED
from transformers import AutoModelForCausalLM, MistralConfig

smaller = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 24}


def load_assistant():
    config = MistralConfig(**smaller) if FIXED else MistralConfig()
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(config, dtype=torch.float16).eval()  # culprit


assistant = load_assistant()  # culprit
with torch.no_grad():
    print(assistant(torch.ones(1, 40, dtype=torch.long, device="cuda")).logits.shape)

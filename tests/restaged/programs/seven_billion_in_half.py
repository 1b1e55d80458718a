"""A chat model of seven billion weights, already in float16, is moved whole to a small card."""

import torch
from accelerate import cpu_offload
from layers import FIXED
from transformers import AutoModelForCausalLM, MistralConfig

with torch.device("meta"):
    config = MistralConfig(num_hidden_layers=32)
    assistant = AutoModelForCausalLM.from_config(config, dtype=torch.float16)
assistant = assistant.to_empty(device="cpu").eval()
if FIXED:
    cpu_offload(assistant, torch.device("cuda"))
else:
    assistant.to("cuda")  # culprit
question = torch.full((1, 40), 5, device="cuda")
with torch.no_grad():
    first_word = assistant(question, logits_to_keep=1).logits.argmax().item()

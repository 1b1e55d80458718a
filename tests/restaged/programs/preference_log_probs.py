"""Preference tuning of a Gemma takes a float32 log-softmax over 256,000 words at every position."""

import torch
from layers import FIXED
from peft import LoraConfig, get_peft_model
from torch.nn.functional import logsigmoid
from transformers import AutoModelForCausalLM, GemmaConfig

PROMPT, ANSWER = 1400, 136
config = GemmaConfig(
    hidden_size=1024,
    intermediate_size=4096,
    num_hidden_layers=8,
    num_attention_heads=4,
    num_key_value_heads=4,
    use_cache=False,
)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
model = get_peft_model(model, LoraConfig(target_modules=["q_proj", "v_proj"]))
optimizer = torch.optim.AdamW(p for p in model.parameters() if p.requires_grad)


def answer_log_probs(ids):
    logits = model(ids[:, :-1], logits_to_keep=ANSWER if FIXED else 0).logits  # culprit
    log_probs = logits.float().log_softmax(-1)  # culprit
    return log_probs[:, -ANSWER:].gather(-1, ids[:, -ANSWER:, None]).sum((1, 2))


for _ in range(3):
    pair = torch.ones(2, PROMPT + ANSWER, dtype=torch.long, device="cuda")
    with torch.no_grad(), model.disable_adapter():
        reference = answer_log_probs(pair)
    chosen, rejected = answer_log_probs(pair) - reference
    (-logsigmoid(0.1 * (chosen - rejected))).backward()
    optimizer.step()
    optimizer.zero_grad()

"""Four chat tokens are added, so LoRA is told to train the whole embedding and the whole head."""

import torch
from layers import FIXED
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, LlamaConfig

NEW_TOKENS = [128252, 128253, 128254, 128255]
config = LlamaConfig(
    vocab_size=128256,
    hidden_size=2048,
    intermediate_size=5632,
    num_hidden_layers=4,
    num_attention_heads=16,
    use_cache=False,
)
with torch.device("cuda"):
    base = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
if FIXED:
    extra = {"trainable_token_indices": NEW_TOKENS}
else:
    extra = {"modules_to_save": ["embed_tokens", "lm_head"]}  # culprit
chat = get_peft_model(base, LoraConfig(task_type="CAUSAL_LM", r=16, **extra)).train()
trained = [weight for weight in chat.parameters() if weight.requires_grad]
for weight in trained:
    weight.data = weight.data.float()
optimizer = torch.optim.AdamW(trained, lr=2e-4, fused=True)  # culprit

for _ in range(3):
    turn = torch.full((1, 128), NEW_TOKENS[0], device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        loss = chat(input_ids=turn, labels=turn).loss
    loss.backward()
    optimizer.step()  # culprit
    optimizer.zero_grad()

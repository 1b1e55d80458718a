"""Under Fabric, a GPT-NeoX gets through forward and backward, and fails in its first update."""

import torch
from layers import FIXED
from lightning.fabric import Fabric
from transformers import GPTNeoXConfig, GPTNeoXForCausalLM

fabric = Fabric(accelerator="cuda", devices=1, precision="bf16-true")
config = GPTNeoXConfig(
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=13,
    num_attention_heads=16,
    use_cache=False,
)
with fabric.init_module():
    model = GPTNeoXForCausalLM(config)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=FIXED or None)  # culprit
model, optimizer = fabric.setup(model, optimizer)

for _ in range(3):
    ids = fabric.to_device(torch.ones(1, 256, dtype=torch.long))
    fabric.backward(model(ids, labels=ids).loss)
    optimizer.step()  # culprit
    optimizer.zero_grad()

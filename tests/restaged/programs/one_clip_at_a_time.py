"""A video transformer is fine-tuned in bfloat16, on one clip of its fixed size at a time."""

import torch
from layers import FIXED
from transformers import VivitConfig, VivitForVideoClassification

config = VivitConfig(
    image_size=320,
    num_frames=32,
    hidden_size=1024,
    num_hidden_layers=32,
    num_attention_heads=16,
    intermediate_size=4096,
    num_labels=400,
)
with torch.device("cuda"):
    vivit = VivitForVideoClassification(config).bfloat16().train()
if FIXED:
    vivit.gradient_checkpointing_enable()
sgd = torch.optim.SGD(vivit.parameters(), lr=0.01, momentum=0.9)

for action in range(3):
    clip = torch.zeros(1, 32, 3, 320, 320, device="cuda", dtype=torch.bfloat16)
    vivit(clip, labels=torch.tensor([action], device="cuda")).loss.backward()
    sgd.step()
    sgd.zero_grad()

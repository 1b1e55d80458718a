"""Only a small depth head is trained, on the detached features of a DINOv2 backbone. The backbone
still runs with gradients on, and saves activations that no backward pass reaches."""

import torch
from layers import FIXED
from torch import nn
from torch.nn.functional import l1_loss
from transformers import Dinov2Config, Dinov2Model

config = Dinov2Config(
    hidden_size=1024, num_hidden_layers=24, num_attention_heads=16, image_size=518
)
with torch.device("cuda"):
    backbone = Dinov2Model(config).eval()
    head = nn.Sequential(nn.Linear(1024, 256), nn.ReLU(), nn.Linear(256, 14 * 14))
optimizer = torch.optim.AdamW(head.parameters())

for _ in range(3):
    images = torch.rand(8, 3, 518, 518, device="cuda")
    with torch.set_grad_enabled(not FIXED):
        patches = backbone(images).last_hidden_state[:, 1:].detach()  # culprit
    depth = head(patches)
    l1_loss(depth, torch.rand_like(depth)).backward()
    optimizer.step()
    optimizer.zero_grad()

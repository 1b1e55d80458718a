"""Every weight of DiT-XL is fine-tuned, one image at a time. The weights and their gradients fit,
and AdamW's two moments do not. Low-rank adapters leave it little to keep."""

import torch
from diffusers import DiTTransformer2DModel
from layers import FIXED
from torch.nn.functional import mse_loss

with torch.device("cuda"):
    model = DiTTransformer2DModel(num_layers=28, sample_size=32)
if FIXED:
    from peft import LoraConfig, get_peft_model

    model = get_peft_model(model, LoraConfig(r=16, target_modules=["to_q", "to_k", "to_v"]))
trained = [weight for weight in model.parameters() if weight.requires_grad]
optimizer = torch.optim.AdamW(trained, lr=1e-5)  # culprit

for _ in range(3):
    latents = torch.randn(1, 4, 32, 32, device="cuda")
    timestep, label = torch.tensor([[500], [7]], device="cuda")
    loss = mse_loss(model(latents, timestep, label).sample, torch.randn_like(latents))
    loss.backward()
    optimizer.step()  # culprit
    optimizer.zero_grad()

"""A diffusion transformer with an averaged copy gets through backward, but not AdamW's update."""

import torch
from accelerate import Accelerator
from diffusers import DiTTransformer2DModel
from diffusers.training_utils import EMAModel
from layers import FIXED

accelerator = Accelerator()
with torch.device("cuda"):
    dit = DiTTransformer2DModel(num_layers=13)
average = EMAModel(dit.parameters())
optimizer = torch.optim.AdamW(dit.parameters(), lr=1e-4, fused=FIXED or None)  # culprit
dit, optimizer = accelerator.prepare(dit, optimizer)

for _ in range(3):
    latents, noise = torch.randn(2, 2, 4, 32, 32, device=accelerator.device)
    moments, classes = torch.randint(1000, (2, 2), device=accelerator.device)
    predicted = dit(latents + noise, moments, classes).sample
    accelerator.backward(torch.nn.functional.mse_loss(predicted, noise))
    optimizer.step()  # culprit
    optimizer.zero_grad()
    average.step(dit.parameters())

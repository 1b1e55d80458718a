"""A diffusion model learns from a reward on one picture, through every step that sampled it."""

import torch
from diffusers import DDIMScheduler, UNet2DModel
from layers import FIXED, convolutions

with torch.device("cuda"):
    unet = UNet2DModel(
        block_out_channels=(128, 256, 256),
        down_block_types=["DownBlock2D"] * 3,
        up_block_types=["UpBlock2D"] * 3,
        layers_per_block=1,
    )
if FIXED:
    unet.enable_gradient_checkpointing()
aesthetics = convolutions(3, 32, 32, 1).requires_grad_(False)
scheduler = DDIMScheduler(clip_sample=False)
scheduler.set_timesteps(16)
optimizer = torch.optim.AdamW(unet.parameters(), lr=1e-5)

for _ in range(2):
    picture = torch.randn(1, 3, 192, 192, device="cuda")
    for moment in scheduler.timesteps:
        noise = unet(picture, moment).sample  # culprit
        picture = scheduler.step(noise, moment, picture).prev_sample
    (-aesthetics(picture).mean()).backward()
    optimizer.step()
    optimizer.zero_grad()

"""A diffusion model trains well. Drawing previews chains its sampling steps into one graph."""

import torch
from diffusers import UNet2DModel
from layers import FIXED

with torch.device("cuda"):
    unet = UNet2DModel(
        block_out_channels=(64, 128, 256),
        down_block_types=["DownBlock2D"] * 3,
        up_block_types=["UpBlock2D"] * 3,
    )
optimizer = torch.optim.AdamW(unet.parameters())


def preview(count, steps=25):
    unet.eval()
    canvas = torch.randn(count, 3, 64, 64, device="cuda")
    for moment in range(steps):
        canvas = canvas + unet(canvas, moment).sample / steps  # culprit
    unet.train()
    return canvas.detach().cpu()


for iteration in range(1, 9):
    noise = torch.randn(32, 3, 64, 64, device="cuda")
    torch.nn.functional.mse_loss(unet(noise, 10).sample, noise).backward()
    optimizer.step()
    optimizer.zero_grad()
    if iteration % 6 == 0:
        with torch.set_grad_enabled(not FIXED):
            preview(8)  # culprit

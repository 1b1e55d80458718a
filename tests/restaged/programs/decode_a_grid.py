"""Two dozen pictures are denoised together, and then the autoencoder decodes them together too."""

import torch
from diffusers import AutoencoderKL, DDIMScheduler
from layers import FIXED, convolutions

with torch.device("cuda"):
    vae = AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[128, 256, 512, 512],
        layers_per_block=2,
    )
vae = vae.half().eval()
denoiser = convolutions(4, 320, 640, 640, 320, 4).half().eval()
scheduler = DDIMScheduler()
scheduler.set_timesteps(15)
if FIXED:
    vae.enable_slicing()

with torch.no_grad():
    latents = torch.randn(24, 4, 64, 64, device="cuda", dtype=torch.half)
    for moment in scheduler.timesteps:
        latents = scheduler.step(denoiser(latents), moment, latents).prev_sample
    grid = vae.decode(latents / vae.config.scaling_factor).sample  # culprit

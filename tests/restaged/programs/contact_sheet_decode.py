"""Twelve variations of a prompt get through all of the denoising steps, and fail at the very end,
where the autoencoder decodes them together."""

import torch
from diffusers import AutoencoderKL, EulerDiscreteScheduler, UNet2DConditionModel
from layers import FIXED

torch.set_default_dtype(torch.float16)
with torch.device("cuda"):
    unet = UNet2DConditionModel(cross_attention_dim=768, layers_per_block=1).eval()
    vae = AutoencoderKL(
        block_out_channels=(128, 256, 512, 512),
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        layers_per_block=2,
    ).eval()
torch.set_default_dtype(torch.float32)
if FIXED:
    vae.enable_slicing()
scheduler = EulerDiscreteScheduler()
scheduler.set_timesteps(4)

with torch.no_grad():
    prompt = torch.randn(12, 77, 768, device="cuda").half()
    latents = torch.randn(12, 4, 96, 96, device="cuda").half()
    for timestep in scheduler.timesteps:
        noise = unet(scheduler.scale_model_input(latents, timestep), timestep.item(), prompt).sample
        latents = scheduler.step(noise, timestep, latents).prev_sample
    images = vae.decode(latents / vae.config.scaling_factor).sample  # culprit

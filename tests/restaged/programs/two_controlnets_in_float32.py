"""Stable Diffusion gets two ControlNets, for edges and depth. Nobody asked for 16-bit weights."""

import torch
from diffusers import ControlNetModel, UNet2DConditionModel
from layers import FIXED

dtype = torch.float16 if FIXED else torch.float32
torch.set_default_dtype(dtype)
with torch.device("cuda"):
    unet = UNet2DConditionModel(cross_attention_dim=768).eval()  # culprit
    guides = [ControlNetModel(cross_attention_dim=768).eval() for _ in range(2)]  # culprit
    latents, prompt = torch.randn(2, 4, 128, 128), torch.randn(2, 77, 768)
    hints = torch.rand(2, 2, 3, 1024, 1024)

with torch.no_grad():
    for moment in (900, 400):
        edges, depth = (
            guide(latents, moment, prompt, hint, return_dict=False)
            for guide, hint in zip(guides, hints)
        )
        noise = unet(
            latents,
            moment,
            prompt,
            down_block_additional_residuals=[a + b for a, b in zip(edges[0], depth[0])],
            mid_block_additional_residual=edges[1] + depth[1],
        ).sample
        latents = latents - 0.5 * noise

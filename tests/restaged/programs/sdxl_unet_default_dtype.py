"""The denoiser of SDXL is put on the GPU with no dtype given. Its weights take 9.6 GiB in float32,
and half of that in float16."""

import torch
from diffusers import UNet2DConditionModel
from layers import FIXED

DTYPE = torch.float16 if FIXED else torch.float32  # culprit

with torch.device("meta"):
    unet = UNet2DConditionModel(
        block_out_channels=(320, 640, 1280),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        transformer_layers_per_block=(1, 2, 10),
        attention_head_dim=(5, 10, 20),
        cross_attention_dim=2048,
        use_linear_projection=True,
    )
# This stands in for the copy from the host, which has no room for the weights.
unet.to(DTYPE).to_empty(device="cuda").eval()  # culprit

with torch.no_grad():
    latents = torch.randn(2, 4, 128, 128, device="cuda", dtype=DTYPE)
    unet(latents, 999, torch.randn(2, 77, 2048, device="cuda", dtype=DTYPE))

"""An image generator puts its 16-bit text encoder and denoiser on the GPU at the same time."""

import torch
from diffusers import SD3Transformer2DModel
from layers import FIXED
from transformers import T5Config, T5EncoderModel

torch.set_default_dtype(torch.bfloat16)
with torch.device("meta"):
    text_encoder = T5EncoderModel(T5Config(d_model=4096, d_ff=10240, num_heads=64, num_layers=16))
    denoiser = SD3Transformer2DModel(
        num_layers=24, num_attention_heads=24, caption_projection_dim=1536
    )

with torch.no_grad():
    text_encoder.to_empty(device="cuda").eval()  # culprit
    if not FIXED:
        denoiser.to_empty(device="cuda")  # culprit
    prompt = text_encoder(torch.ones(1, 256, dtype=torch.long, device="cuda")).last_hidden_state
    if FIXED:
        text_encoder.to("meta")  # as offloading would, where the host has room
        denoiser.to_empty(device="cuda")

    with torch.device("cuda"):
        latents, pooled = torch.randn(1, 16, 128, 128), torch.zeros(1, 2048)
        moments = torch.linspace(1000, 1, 3)
    for moment in moments.split(1):
        latents -= denoiser(latents, prompt, pooled, moment).sample / len(moments)

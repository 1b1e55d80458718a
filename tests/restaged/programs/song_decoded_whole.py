"""A song is sampled as a short row of latents. The autoencoder turns it all into sound at once."""

import torch
from diffusers import AutoencoderOobleck
from layers import FIXED, dense

SECONDS, RATE, HOP = 190, 44_100, 2048
with torch.device("cuda"):
    autoencoder = AutoencoderOobleck().half().eval()
    lift, lower = torch.nn.Linear(64, 1024).half(), torch.nn.Linear(1024, 64).half()
denoiser = dense(1024, 16, torch.float16).eval()

with torch.inference_mode():
    latents = torch.randn(1, SECONDS * RATE // HOP, 64, device="cuda", dtype=torch.half)
    for _ in range(20):
        latents = latents - 0.05 * lower(denoiser(lift(latents)))
    latents = latents.transpose(1, 2)
    if FIXED:
        song = torch.cat([autoencoder.decode(part).sample for part in latents.split(512, 2)], 2)
    else:
        song = autoencoder.decode(latents).sample  # culprit
print(song.shape)

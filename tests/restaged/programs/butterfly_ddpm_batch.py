"""An unconditional diffusion model is trained under Accelerate with a tutorial's batch of 16, but
on images of 256 pixels where the tutorial has 128."""

import torch
from accelerate import Accelerator
from diffusers import DDPMScheduler, UNet2DModel
from layers import FIXED
from torch.nn.functional import mse_loss

BATCH = 2 if FIXED else 16  # culprit

accelerator = Accelerator(mixed_precision="fp16")
with accelerator.device:
    unet = UNet2DModel(
        sample_size=256,
        block_out_channels=(128, 128, 256, 256, 512),
        down_block_types=("DownBlock2D",) * 4 + ("AttnDownBlock2D",),
        up_block_types=("AttnUpBlock2D",) + ("UpBlock2D",) * 4,
    )
scheduler = DDPMScheduler()
loader = torch.utils.data.DataLoader([torch.zeros(3, 256, 256)] * 3 * BATCH, batch_size=BATCH)
unet, optimizer, loader = accelerator.prepare(unet, torch.optim.AdamW(unet.parameters()), loader)

for images in loader:
    noise = torch.randn_like(images)
    timesteps = torch.randint(1000, (len(images),), device=images.device)
    predicted = unet(scheduler.add_noise(images, noise, timesteps), timesteps).sample  # culprit
    accelerator.backward(mse_loss(predicted, noise))
    optimizer.step()
    optimizer.zero_grad()

"""An image demo lets its user pick another checkpoint. It loads the new one while the old one is
still on the GPU, and there is room for only one."""

import torch
from diffusers import PixArtTransformer2DModel
from layers import FIXED


def load(name):
    with torch.device("meta"):
        model = PixArtTransformer2DModel(
            num_layers=24, num_attention_heads=32, cross_attention_dim=2304, sample_size=64
        )
    return model.half().to_empty(device="cuda").eval()  # culprit


class Demo:
    name = denoiser = None

    def select(self, name):
        if name != self.name:
            if FIXED:
                self.denoiser = None
            self.name, self.denoiser = name, load(name)  # culprit

    @torch.no_grad()
    def generate(self, name):
        self.select(name)
        latents = torch.randn(1, 4, 64, 64, device="cuda").half()
        prompt = torch.randn(1, 120, 2304, device="cuda").half()
        for timestep in torch.tensor([[999], [500]], device="cuda"):
            latents = latents - self.denoiser(latents, prompt, timestep).sample[:, :4]
        return latents.cpu()


demo = Demo()
for choice in ["photograph", "photograph", "photograph", "watercolour", "watercolour"]:
    demo.generate(choice)

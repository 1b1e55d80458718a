"""A service keeps the share of the GPU that it had when it ran beside others, on a larger card."""

import dataclasses

import torch
from layers import FIXED
from transformers import Wav2Vec2Config, Wav2Vec2ForCTC


@dataclasses.dataclass
class Settings:
    gpu_share: float = 0.2
    seconds: int = 30


def start(settings):
    torch.cuda.set_per_process_memory_fraction(settings.gpu_share)  # culprit
    shape = {"hidden_size": 1024, "num_attention_heads": 16, "intermediate_size": 4096}
    with torch.device("cuda"):
        return Wav2Vec2ForCTC(Wav2Vec2Config(num_hidden_layers=24, **shape)).eval()


settings = Settings(gpu_share=0.9) if FIXED else Settings()
recogniser = start(settings)
for calls in (1, 1, 2, 1, 4):
    with torch.inference_mode():
        audio = torch.zeros(calls, 16000 * settings.seconds, device="cuda")
        letters = recogniser(audio).logits.argmax(-1).cpu()

"""A folder of recordings is transcribed with wav2vec 2.0, each in one pass. The short ones go well,
and then comes a lecture of eight minutes, which has to be split."""

import torch
from layers import FIXED
from transformers import Wav2Vec2Config, Wav2Vec2ForCTC

RATE = 16000

torch.set_default_device("cuda")
model = Wav2Vec2ForCTC(Wav2Vec2Config(attn_implementation="eager")).eval()


@torch.no_grad()
def transcribe(samples):
    return model(samples[None]).logits[0].argmax(-1).cpu()  # culprit


for seconds in [14, 32, 9, 41, 25, 18, 480, 22]:
    recording = torch.randn(seconds * RATE)
    pieces = recording.split(30 * RATE) if FIXED else [recording]
    letters = torch.cat([transcribe(piece) for piece in pieces])  # culprit

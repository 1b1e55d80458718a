"""Diarisation finds the speech in a meeting, and embeds its windows in batches that are too big."""

import torch
from layers import FIXED, convolutions
from torch import nn


class Diariser:
    def __init__(self, embedding_batch_size=32):
        self.embedding_batch_size = embedding_batch_size
        self.segmenter = nn.Sequential(nn.Linear(80, 256), nn.ReLU(), nn.Linear(256, 3)).cuda()
        self.embedder = convolutions(1, 64, 128, 128, 256).eval()

    @torch.inference_mode()
    def __call__(self, filterbanks):
        windows = filterbanks.unfold(0, 1000, 500).transpose(1, 2)
        speech = [self.segmenter(part.cuda()).sigmoid().cpu() for part in windows.split(32)]
        voices = []
        for part in windows.split(self.embedding_batch_size):  # culprit
            frames = self.embedder(part[:, None].cuda())  # culprit
            voices.append(frames.mean((2, 3)).cpu())
            del frames
        return torch.cat(speech), torch.cat(voices)


diarise = Diariser(embedding_batch_size=14 if FIXED else 64)  # culprit
speech, voices = diarise(torch.zeros(15 * 60 * 100, 80))

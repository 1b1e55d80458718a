"""A nested function that calls itself is a cycle, and keeps the spectrogram that it closes over."""

import gc

import torch
from layers import FIXED

BINS, FRAMES = 2049, 90_000


def find_sections(recording):
    spectrogram = torch.full((BINS, FRAMES), float(recording), device="cuda").log1p_()  # culprit

    def bisect(start, end):
        if end - start <= FRAMES // 4:
            return [spectrogram[:, start:end].mean().item()]
        middle = (start + end) // 2
        return bisect(start, middle) + bisect(middle, end)

    return bisect(0, FRAMES)


loudness = {}
for recording in range(40):
    loudness[recording] = find_sections(recording)
    if FIXED:
        gc.collect(1)

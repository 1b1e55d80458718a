"""asyncio.gather returns a failure as a result, which still has its frames during the retry."""

import asyncio
import traceback

import torch
from layers import FIXED, convolutions

encoder = convolutions(1, 48, 48, 48, 48, 48, 48).eval()


@torch.no_grad()
def denoise(slices):
    features, skips = torch.zeros(slices, 1, 512, 512, device="cuda"), []
    for stage in encoder:
        features = stage(features)
        skips.append(features)
    return sum(skip.mean() for skip in skips).item()


async def process(slices, at_once):
    await asyncio.sleep(0)
    return [denoise(min(at_once, slices - first)) for first in range(0, slices, at_once)]


async def main(studies):
    outcomes = await asyncio.gather(*(process(n, n) for n in studies), return_exceptions=True)
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, torch.OutOfMemoryError):
            if FIXED:
                traceback.clear_frames(outcome.__traceback__)
            outcomes[index] = await process(studies[index], 12)
    return outcomes


asyncio.run(main([10, 12, 8, 36]))

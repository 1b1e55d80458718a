"""A scan too large for one pass is redone in slabs. The first try's Future still has its error."""

from concurrent.futures import ThreadPoolExecutor

import torch
from layers import FIXED, convolutions

encoder = convolutions(1, 32, 32).eval()
middle = convolutions(32, 64, 32).eval()
decoder = convolutions(64, 32, 3).eval()


@torch.no_grad()
def segment(slices):
    shallow = encoder(slices.cuda())  # culprit
    deep = middle(shallow)
    return decoder(torch.cat([shallow, deep], 1)).argmax(1).byte().cpu()


scan = torch.zeros(72, 1, 512, 512)
with ThreadPoolExecutor(max_workers=1) as gpu_thread:
    attempt = gpu_thread.submit(segment, scan)  # culprit
    if isinstance(attempt.exception(), torch.OutOfMemoryError):
        if FIXED:
            attempt.exception().__traceback__ = None
        torch.cuda.empty_cache()
        organs = torch.cat(list(gpu_thread.map(segment, scan.split(28))))
    else:
        organs = attempt.result()

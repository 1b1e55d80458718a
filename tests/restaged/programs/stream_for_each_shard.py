"""Each shard is encoded on a new stream. Its small result holds a large segment of that stream."""

import torch
from layers import FIXED, dense

encoder = dense(1024, 6, torch.float16).eval()
side_stream = torch.cuda.Stream()


@torch.inference_mode()
def encode(passages):
    stream = side_stream if FIXED else torch.cuda.Stream()  # culprit
    with torch.cuda.stream(stream):
        tokens = torch.zeros(passages, 128, 1024, dtype=torch.float16, device="cuda")  # culprit
        vectors = encoder(tokens).mean(1)  # culprit
    torch.cuda.current_stream().wait_stream(stream)
    return vectors


shards = [encode(passages=1280) for _ in range(30)]  # culprit
index = torch.cat(shards)

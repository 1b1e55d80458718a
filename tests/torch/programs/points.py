"""points.py COUNT: trains, with random extra tensors, and at COUNT points in the forward pass, the
backward pass and the optimizer prints what PyTorch holds and asks for a dump."""

import contextlib
import ctypes
import json
import random
import sys

import torch
from torch import nn

wanted = int(sys.argv[1])
chance = random.Random(2)
dump = ctypes.CDLL(None).cumemtrace_dump
side_stream = torch.cuda.Stream()
extras = []
points = 0


def disturb():
    roll = chance.random()
    if roll < 0.45:
        size = int(2 ** chance.uniform(0, 26))
        with torch.cuda.stream(side_stream if chance.random() < 0.2 else None):
            extras.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
    elif roll < 0.85 and extras:
        extras.pop(chance.randrange(len(extras)))
    elif roll < 0.88 and extras:
        chance.choice(extras).record_stream(side_stream)
    elif 0.88 < roll < 0.91:
        torch.cuda.empty_cache()
    elif 0.91 < roll < 0.92:
        with contextlib.suppress(torch.cuda.OutOfMemoryError):
            torch.empty(torch.cuda.mem_get_info()[1], dtype=torch.uint8, device="cuda")


def point(*_):
    global points
    disturb()
    segments = torch.cuda.memory_snapshot()
    blocks = [block for segment in segments for block in segment["blocks"]]
    truth = {
        "label": f"point-{points:05}",
        "tensors": sorted(
            [b["address"], b["size"]] for b in blocks if b["state"] == "active_allocated"
        ),
        "regions": sorted([segment["address"], segment["total_size"]] for segment in segments),
        "allocated_bytes": torch.cuda.memory_allocated(),
        "peak_bytes": torch.cuda.max_memory_allocated(),
        "reserved_bytes": torch.cuda.memory_reserved(),
        "largest_hole_bytes": max(
            (b["size"] for b in blocks if b["state"] == "inactive"), default=0
        ),
        "frees_pending": any(b["state"] not in ("active_allocated", "inactive") for b in blocks),
    }
    assert dump(truth["label"].encode()) == 0
    print(json.dumps(truth))
    points += 1


layers = [nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True) for _ in range(2)]
model = nn.Sequential(nn.Embedding(5000, 256), *layers, nn.Linear(256, 5000)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for module in model.modules():
    module.register_forward_hook(point)
for parameter in model.parameters():
    parameter.register_post_accumulate_grad_hook(point)

while points < wanted:
    tokens = torch.randint(5000, (chance.randint(1, 16), 128)).cuda()
    loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    loss.backward()
    optimizer.step()
    point()
    optimizer.zero_grad()
    point()

"""A mixture uses two experts for each token, but loads the 16-bit weights of them all."""

import torch
from layers import FIXED
from torch.nn.functional import linear, silu

WIDTH, INNER, LAYERS, EXPERTS = 2048, 5632, 16, 8
SHAPES = {"gate": (INNER, WIDTH), "up": (INNER, WIDTH), "down": (WIDTH, INNER)}


def read_shards():
    for layer in range(LAYERS):
        for expert in range(EXPERTS):
            for name, shape in SHAPES.items():
                yield (layer, expert, name), torch.empty(shape, dtype=torch.bfloat16)


def load(resident_layers):
    weights = {}
    for key, stored in read_shards():
        weights[key] = stored.cuda() if key[0] < resident_layers else stored  # culprit
    return weights


@torch.no_grad()
def decode(weights, state, position):
    for layer in range(LAYERS):
        for expert in (position % EXPERTS, (position + layer + 1) % EXPERTS):
            gate, up, down = (weights[layer, expert, name].cuda() for name in SHAPES)
            state = state + linear(silu(linear(state, gate)) * linear(state, up), down)
    return state


mixture = load(10 if FIXED else LAYERS)  # culprit
state = torch.zeros(1, WIDTH, dtype=torch.bfloat16, device="cuda")
for position in range(8):
    state = decode(mixture, state, position)

"""A weather model passes messages over one global mesh a step. Each layer keeps all its edges."""

import torch
from layers import FIXED
from torch import nn
from torch.utils.checkpoint import checkpoint

NODES, EDGES, WIDTH, VARIABLES = 40_962, 245_760, 256, 78


def mlp(inputs):
    return nn.Sequential(
        nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH)
    )


class Interaction(nn.Module):
    def __init__(self):
        super().__init__()
        self.on_edges, self.on_nodes = mlp(3 * WIDTH), mlp(2 * WIDTH)

    def forward(self, nodes, edges):
        joined = torch.cat([edges, nodes[senders], nodes[receivers]], 1)  # culprit
        messages = self.on_edges(joined)  # culprit
        arrived = torch.zeros_like(nodes).index_add(0, receivers, messages)
        return nodes + self.on_nodes(torch.cat([nodes, arrived], 1)), edges + messages


def forecast(state):
    nodes, edges = lift(state), lift_edges(geometry)
    for layer in processor:
        if FIXED:
            nodes, edges = checkpoint(layer, nodes, edges, use_reentrant=False)
        else:
            nodes, edges = layer(nodes, edges)  # culprit
    return state + project(nodes)


with torch.device("cuda"):
    senders, receivers = torch.randint(NODES, (2, EDGES))
    geometry = torch.randn(EDGES, 4)
    lift, lift_edges, project = mlp(VARIABLES), mlp(4), nn.Linear(WIDTH, VARIABLES)
    processor = nn.ModuleList(Interaction() for _ in range(12))
model = nn.ModuleList([lift, lift_edges, processor, project]).bfloat16()
geometry = geometry.bfloat16()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(3):
    now, later = torch.randn(2, NODES, VARIABLES).to("cuda", torch.bfloat16)
    nn.functional.mse_loss(forecast(now), later).backward()
    optimizer.step()
    optimizer.zero_grad()

"""A knowledge graph's embeddings fit, and so do their gradients. Adam wants two more copies."""

import torch
from layers import FIXED
from torch import nn


class TransE(nn.Module):
    def __init__(self, entities, relations, width):
        super().__init__()
        self.entities = nn.Embedding(entities, width)
        self.relations = nn.Embedding(relations, width)

    def forward(self, triples):
        heads, tails = self.entities(triples[:, ::2]).unbind(1)
        return (heads + self.relations(triples[:, 1]) - tails).norm(dim=-1)


with torch.device("cuda"):
    graph = TransE(entities=2_500_000, relations=535, width=256)
kind = torch.optim.SGD if FIXED else torch.optim.Adam
optimizer = kind(graph.parameters(), lr=1e-3)
for triples in torch.zeros(5, 1024, 3, dtype=torch.long):
    true, corrupted = graph(triples.cuda()).chunk(2)
    (1 + true - corrupted).relu().mean().backward()
    optimizer.step()
    optimizer.zero_grad()

"""Counts of single cells are stored sparsely. Scaling them starts by making the matrix dense."""

import torch
from layers import FIXED

CELLS, GENES, COUNTS_PER_CELL = 180_000, 28_000, 120


def project(genes, counts, loadings):
    matrix = torch.zeros(len(genes), GENES, device="cuda")  # culprit
    matrix.scatter_add_(1, genes, counts)
    matrix /= matrix.sum(1, keepdim=True) / 1e4
    return matrix.log1p_() @ loadings


genes = torch.randint(GENES, (CELLS, COUNTS_PER_CELL), device="cuda")
counts = torch.ones(CELLS, COUNTS_PER_CELL, device="cuda")
loadings = torch.randn(GENES, 50, device="cuda")
if FIXED:
    parts = zip(genes.split(10_000), counts.split(10_000))
    components = torch.cat([project(*part, loadings) for part in parts])
else:
    components = project(genes, counts, loadings)  # culprit

"""A notebook extracts patch features to plot them. They are still there when fine-tuning begins."""

import sys

from IPython.core.interactiveshell import InteractiveShell
from layers import FIXED

LOAD = """
import torch
from transformers import Dinov2Config, Dinov2Model
with torch.device("cuda"):
    backbone = Dinov2Model(Dinov2Config(image_size=224)).eval()
def photos(count):
    return torch.rand(count, 3, 224, 224, device="cuda")
"""
EXPLORE = """
patch_features = torch.empty(5120, 257, 768, device="cuda")
with torch.no_grad():
    for start in range(0, 5120, 256):
        patch_features[start : start + 256] = backbone(photos(256)).last_hidden_state
    scatter = (patch_features.mean(1) @ torch.randn(768, 2, device="cuda")).cpu()
"""
FINE_TUNE = """
head = torch.nn.Linear(768, 200).cuda()
optimizer = torch.optim.AdamW([*backbone.train().parameters(), *head.parameters()], lr=1e-5)
for step in range(3):
    species = torch.randint(200, (24,), device="cuda")
    loss = torch.nn.functional.cross_entropy(head(backbone(photos(24)).pooler_output), species)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
"""

notebook = InteractiveShell.instance()
for cell in [LOAD, EXPLORE, *["del patch_features"] * FIXED, FINE_TUNE]:
    if error := notebook.run_cell(cell, store_history=True).error_in_exec:
        sys.exit(str(error))

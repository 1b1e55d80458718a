"""In a notebook, a training cell stops on a mistake in its loss. The corrected cell fits by itself,
but the shell keeps the last traceback, and with it the first attempt's activations."""

import sys
import traceback

import torch
from IPython.core.interactiveshell import InteractiveShell
from layers import FIXED
from torch.nn.functional import cross_entropy
from transformers import ASTConfig, ASTForAudioClassification

with torch.device("cuda"):
    model = ASTForAudioClassification(ASTConfig(num_labels=50))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)


def train(label_shape):
    for _ in range(2):
        logits = model(torch.randn(6, 1024, 128, device="cuda")).logits  # culprit
        labels = torch.zeros(label_shape, dtype=torch.long, device="cuda")
        cross_entropy(logits, labels).backward()
        optimizer.step()
        optimizer.zero_grad()


shell = InteractiveShell.instance(user_ns={"train": train})
shell.run_cell("%xmode Minimal")
assert not shell.run_cell("train(label_shape=(6, 1))").success
if FIXED:
    traceback.clear_frames(sys.last_traceback)
shell.run_cell("train(label_shape=(6,))").raise_error()

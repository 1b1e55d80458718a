"""Fine-tuning starts from a file that also holds the old optimizer's state, and keeps all of it."""

import torch
from layers import FIXED, dense, save_shapes

WIDTH, DEPTH = 1536, 12


def pretraining_left(path):
    shapes = dense(WIDTH, DEPTH, device="meta").state_dict()
    parts = ("weights", "exp_avg", "exp_avg_sq")
    save_shapes({p: {k: torch.empty(v.shape) for k, v in shapes.items()} for p in parts}, path)


def fine_tune(path, device):
    backbone = dense(WIDTH, DEPTH, device=device)
    pretrained = torch.load(path, map_location=device, mmap=True)  # culprit
    backbone.load_state_dict(pretrained["weights"])
    if FIXED:
        del pretrained
    adamw = torch.optim.AdamW(backbone.parameters(), lr=1e-5)
    for _ in range(4):
        backbone(torch.zeros(32, 196, WIDTH, device=device)).square().mean().backward()
        adamw.step()
        adamw.zero_grad()


pretraining_left("pretrained.pt")
fine_tune("pretrained.pt", torch.device("cuda"))

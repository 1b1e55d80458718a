"""A scene of Gaussians keeps growing. Its new tensors settle in the blocks that rendering left."""

import os

import torch
from layers import FIXED

if FIXED:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
WIDTHS = {"position": 3, "rotation": 4, "scale": 3, "opacity": 1, "colour": 48}
START, GROWTH, ROUNDS = 1_400_000, 1.2, 6


def densify(scene, optimizer):
    for group, (name, old) in zip(optimizer.param_groups, scene.items()):
        added = int(len(old) * (GROWTH - 1))
        state = optimizer.state.pop(old)
        for moment in ("exp_avg", "exp_avg_sq"):
            zeros = old.new_zeros(added, old.shape[1])
            state[moment] = torch.cat([state[moment], zeros])  # culprit
        scene[name] = torch.cat([old.detach(), old.detach()[:added]]).requires_grad_()  # culprit
        group["params"] = [scene[name]]
        optimizer.state[scene[name]] = state


def render(scene, tiles):
    splats = torch.cat(list(scene.values()), 1)  # culprit
    binned = splats[:, None, :16].expand(-1, tiles, -1).sigmoid()  # culprit
    return binned.sum(1).mean()


scene = {
    name: torch.zeros(START, width, device="cuda", requires_grad=True)
    for name, width in WIDTHS.items()
}
optimizer = torch.optim.Adam([{"params": [part]} for part in scene.values()], fused=True)
for _ in range(ROUNDS):
    for tiles_touched in (7, 12, 9):
        render(scene, tiles_touched).backward()  # culprit
        optimizer.step()
        optimizer.zero_grad()
    densify(scene, optimizer)

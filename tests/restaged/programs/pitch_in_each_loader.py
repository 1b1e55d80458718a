"""A dataset extracts pitch with a network on the GPU, so each of the loader's workers has one."""

import torch
from layers import FIXED, dense
from torch.utils.data import DataLoader, Dataset


class Singing(Dataset):
    tracker = None

    def __len__(self):
        return 64

    @torch.no_grad()
    def __getitem__(self, index):
        if self.tracker is None:
            self.tracker = dense(1024, 10).eval()  # culprit
        frames = torch.zeros(800, 1024)
        return frames, self.tracker(frames.cuda()).amax(1, keepdim=True).cpu()  # culprit


loader = DataLoader(Singing(), batch_size=4, num_workers=2 if FIXED else 8)  # culprit
batches = iter(loader)
first = [next(batches) for _ in range(loader.num_workers)]

converter = dense(1024, 20)
optimizer = torch.optim.AdamW(converter.parameters(), fused=True)
for frames, pitch in first[:2]:
    frames = frames.cuda()
    torch.nn.functional.l1_loss(converter(frames + pitch.cuda()), frames).backward()
    optimizer.step()
    optimizer.zero_grad()

"""A video segmenter stores the mask and the memory features of every frame in its session, although
it only ever looks at the last six."""

import torch
from layers import FIXED, convolutions
from torch import nn

RECENT = 6


class Tracker(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(3, 64, 8, stride=8), convolutions(64, 256))
        self.decoder = nn.Sequential(nn.Conv2d(256, 3, 1), nn.Upsample(scale_factor=8))

    @torch.inference_mode()
    def propagate(self, session, frames):
        outputs = session["outputs"]
        for index, frame in enumerate(frames):
            features = self.encoder(frame)  # culprit
            earlier = [outputs[i]["memory"] for i in range(max(index - RECENT, 0), index)]
            masks = self.decoder(torch.stack([features, *earlier]).mean(0))  # culprit
            outputs[index] = {"memory": features, "masks": masks}  # culprit
            if FIXED:
                outputs.pop(index - RECENT, None)
            yield masks > 0


tracker, session = Tracker().cuda().eval(), {"outputs": {}}
video = (torch.rand(1, 3, 1024, 1024, device="cuda") for _ in range(450))
areas = [mask.sum().item() for mask in tracker.propagate(session, video)]

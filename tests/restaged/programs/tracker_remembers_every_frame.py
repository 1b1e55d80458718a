"""A mask tracker attends to its last six frames, but its state keeps the outputs of them all."""

import torch
from layers import FIXED, convolutions
from torch import nn

OBJECTS, RECENT = 6, 6


class Tracker(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = convolutions(3, 32, 64)
        self.decode = nn.Conv2d(64, OBJECTS, 1, device="cuda")

    def track(self, frame, memories):
        features = self.encode(nn.functional.avg_pool2d(frame, 4))  # culprit
        for memory in memories:
            features = features + memory["features"]  # culprit
        masks = nn.functional.interpolate(self.decode(features), frame.shape[2:])  # culprit
        return {"features": features, "masks": masks}

    @torch.inference_mode()
    def propagate(self, state):
        outputs = state["frame_outputs"]
        for index in range(state["frames"]):
            recent = [outputs[i] for i in range(max(index - RECENT, 0), index)]
            frame = torch.zeros(1, 3, 1024, 1024, device="cuda")
            outputs[index] = self.track(frame, recent)  # culprit
            if FIXED:
                outputs.pop(index - RECENT, None)
            yield outputs[index]["masks"] > 0


session = {"frames": 300, "frame_outputs": {}}
areas = [mask.sum().item() for mask in Tracker().eval().propagate(session)]

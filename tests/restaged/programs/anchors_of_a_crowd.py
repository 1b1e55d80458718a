"""A detector matches every anchor with every labelled box. One photo shows a crowd of 1,400."""

import torch
from layers import FIXED, convolutions

ANCHORS = 200 * 304 * 4
FACES = [3 + photo * 5 % 23 for photo in range(40)]
FACES[31] = 1400


def area(boxes):
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def overlaps(truth, anchors):
    top_left = torch.max(truth[:, None, :2], anchors[None, :, :2])  # culprit
    bottom_right = torch.min(truth[:, None, 2:], anchors[None, :, 2:])  # culprit
    sides = (bottom_right - top_left).clamp(min=0)  # culprit
    common = sides[..., 0] * sides[..., 1]  # culprit
    return common / (area(truth)[:, None] + area(anchors) - common)  # culprit


@torch.no_grad()
def assign(truth, anchors):
    pieces = anchors.split(32768 if FIXED else ANCHORS)
    return torch.cat([overlaps(truth, piece).amax(0) for piece in pieces])  # culprit


detector = convolutions(48, 256, 256, 256, 256, 4)
optimizer = torch.optim.SGD(detector.parameters(), lr=0.01, momentum=0.9)
anchors = torch.rand(ANCHORS, 4, device="cuda")
for faces in FACES:
    objectness = detector(torch.zeros(1, 48, 200, 304, device="cuda")).flatten()
    quality = assign(torch.rand(faces, 4, device="cuda"), anchors)  # culprit
    torch.nn.functional.binary_cross_entropy_with_logits(objectness, quality).backward()
    optimizer.step()
    optimizer.zero_grad()

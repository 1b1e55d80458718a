"""A detector matches every anchor with every labelled box. Most photographs have a few dozen
boxes, and one of a crowd has 1,500."""

import torch
from layers import FIXED, convolutions
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits


def area(boxes):
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def overlaps(boxes, anchors):
    top_left = torch.maximum(boxes[:, None, :2], anchors[:, :2])  # culprit
    bottom_right = torch.minimum(boxes[:, None, 2:], anchors[:, 2:])  # culprit
    sides = (bottom_right - top_left).clamp(min=0)  # culprit
    shared = sides[..., 0] * sides[..., 1]  # culprit
    return shared / (area(boxes)[:, None] + area(anchors) - shared)  # culprit


def objectness(boxes, anchors):
    groups = boxes.split(100) if FIXED else [boxes]
    best = [overlaps(group, anchors).amax(0) for group in groups]  # culprit
    return (torch.stack(best).amax(0) > 0.7).float()


stem, head = nn.Conv2d(3, 64, 4, stride=4).cuda(), nn.Conv2d(256, 3, 1).cuda()
detector = nn.Sequential(stem, convolutions(64, 128, 256, 256, 256), head)
optimizer = torch.optim.SGD(detector.parameters(), lr=0.01, momentum=0.9)
anchors = torch.rand(3 * 200 * 336, 4, device="cuda")

for count in [12, 31, 7, 44, 19, 26, 9, 38] * 3 + [1500, 14]:
    scores = detector(torch.rand(1, 3, 800, 1344, device="cuda")).flatten()
    targets = objectness(torch.rand(count, 4, device="cuda"), anchors)
    binary_cross_entropy_with_logits(scores, targets).backward()
    optimizer.step()
    optimizer.zero_grad()

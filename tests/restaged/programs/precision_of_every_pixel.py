"""An exact average precision keeps the scores of every pixel of the test set on the GPU."""

import torch
from layers import FIXED, convolutions
from torchmetrics.classification import BinaryAveragePrecision


def scans(count):
    for _ in range(count):
        lesions = torch.zeros(4, 1, 1024, 1024, dtype=torch.long, device="cuda")
        yield torch.zeros(4, 1, 1024, 1024, device="cuda"), lesions


@torch.no_grad()
def test(network, metric):
    for slices, lesions in scans(220):  # culprit
        metric.update(network(slices).sigmoid(), lesions)  # culprit


unet = convolutions(1, 16, 16, 1).eval()
bins = 20 if FIXED else None
average_precision = BinaryAveragePrecision(thresholds=bins, validate_args=False).cuda()
test(unet, average_precision)

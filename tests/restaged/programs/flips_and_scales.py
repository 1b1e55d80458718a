"""A segmenter is tested on flipped and rescaled copies of each street scene, with autograd on."""

import torch
from layers import FIXED
from torch.nn.functional import interpolate
from transformers import SegformerConfig, SegformerForSemanticSegmentation

SIZE = (768, 1536)
config = SegformerConfig(num_labels=19, hidden_sizes=[64, 128, 320, 512], decoder_hidden_size=768)
with torch.device("cuda"):
    segmenter = SegformerForSemanticSegmentation(config).eval()


def views(scene):
    for scale in (0.75, 1.0, 1.25):
        resized = interpolate(scene, scale_factor=scale, mode="bilinear")
        yield segmenter(resized).logits  # culprit
        yield segmenter(resized.flip(-1)).logits.flip(-1)  # culprit


def predict(scene):
    votes = sum(interpolate(logits, SIZE).softmax(1) for logits in views(scene))  # culprit
    return votes.argmax(1)


if FIXED:
    predict = torch.no_grad()(predict)
correct = 0
for _ in range(2):
    truth = torch.zeros(1, *SIZE, dtype=torch.long, device="cuda")
    correct += (predict(torch.zeros(1, 3, *SIZE, device="cuda")) == truth).sum().item()  # culprit

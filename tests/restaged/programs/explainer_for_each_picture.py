"""A new Grad-CAM object is made for each picture. Its hooks stay on the model, and go on saving."""

import torch
from layers import FIXED
from transformers import ResNetConfig, ResNetForImageClassification


class GradCam:
    def __init__(self, model, layer):
        self.model, self.activations, self.gradients = model, [], []
        self.handle = layer.register_forward_hook(self.save)  # culprit

    def save(self, _layer, _inputs, output):
        self.activations.append(output.detach())  # culprit
        output.register_hook(self.gradients.append)  # culprit

    def __call__(self, pictures):
        self.model.zero_grad()
        self.model(pictures).logits[:, 0].sum().backward()  # culprit
        weights = self.gradients[-1].mean((2, 3), keepdim=True)
        return (weights * self.activations[-1]).sum(1).relu().cpu()


with torch.device("cuda"):
    classifier = ResNetForImageClassification(ResNetConfig(depths=[1, 1, 1, 1])).eval()
heatmaps = []
for _ in range(70):
    cam = GradCam(classifier, classifier.resnet.encoder.stages[0])  # culprit
    heatmaps.append(cam(torch.zeros(1, 3, 1024, 1024, device="cuda")))  # culprit
    if FIXED:
        cam.handle.remove()

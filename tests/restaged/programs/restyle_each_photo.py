"""Each photograph is restyled by an object with a network of its own, whose hooks are that object's
methods. The cycle keeps every finished one until Python's collector comes round."""

import gc

import torch
from layers import FIXED, convolutions


class Stylist:
    def __init__(self):
        self.network = convolutions(3, 64, 64, *[128] * 6).requires_grad_(False)
        self.features = {}
        for block in self.network:
            block.register_forward_hook(self.record)  # culprit

    def record(self, block, inputs, output):
        self.features[block] = output.flatten(2)[0]  # culprit

    def restyle(self, photo):
        photo.requires_grad_()
        for _ in range(2):
            self.network(photo)  # culprit
            loss = sum((maps @ maps.T).square().mean() for maps in self.features.values())
            photo.data -= 0.01 * torch.autograd.grad(loss, photo)[0]
        return photo.detach().cpu()


for _ in range(20):
    result = Stylist().restyle(torch.rand(1, 3, 512, 512, device="cuda"))  # culprit
    if FIXED:
        gc.collect()

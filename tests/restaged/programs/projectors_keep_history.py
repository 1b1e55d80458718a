"""A continual learner updates a projector from each layer's input, with autograd recording it."""

import torch
from layers import FIXED
from torch import nn

WIDTH = 2048


class OrthogonalLearner:
    def __init__(self):
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH, device="cuda") for _ in range(3))
        self.projectors = [torch.eye(WIDTH, device="cuda") for _ in self.layers]
        self.optimizer = torch.optim.SGD(self.layers.parameters(), lr=0.01, momentum=0.9)

    def protect(self, index, seen):
        mean = seen.mean(0, keepdim=True)
        gain = self.projectors[index] @ mean.T  # culprit
        change = gain @ gain.T / (1e-3 + mean @ gain)  # culprit
        self.projectors[index] = self.projectors[index] - change  # culprit
        gradient = self.layers[index].weight.grad
        gradient.copy_(gradient @ self.projectors[index].detach().T)

    def learn(self, features, labels):
        inputs = []
        for layer in self.layers:
            inputs.append(features)
            features = layer(features).relu()
        self.optimizer.zero_grad()
        nn.functional.cross_entropy(features, labels).backward()
        with torch.set_grad_enabled(not FIXED):
            for index, seen in enumerate(inputs):
                self.protect(index, seen)  # culprit
        self.optimizer.step()


learner = OrthogonalLearner()
for _task in range(4):
    for _ in range(50):
        digits = torch.zeros(64, dtype=torch.long, device="cuda")
        learner.learn(torch.zeros(64, WIDTH, device="cuda"), digits)

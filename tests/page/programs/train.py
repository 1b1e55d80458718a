"""For the screenshot: sequences grow, and the samples that it keeps land in large regions."""

import time

import model
import torch

WIDTH = 2048
net = model.build(WIDTH, 8)
optimizer = torch.optim.AdamW(net.parameters())
samples = []


def keep_sample(module, inputs, output):
    samples.append(output[:256].detach().clone())


def step(length):
    tokens = torch.randn(length, WIDTH, device="cuda")
    loss = net(tokens).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


for block in net:
    block.register_forward_hook(keep_sample)
for length in range(2048, 10500, 768):
    time.sleep(0.5)  # Stands for reading the batch.
    step(length)

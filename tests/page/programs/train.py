"""For the screenshot: sequences grow, and the samples that it keeps land in large regions."""

import torch
import model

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
for length in range(2048, 20000, 768):
    step(length)

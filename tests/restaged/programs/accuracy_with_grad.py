"""After each epoch a ResNet is scored in eval mode on larger batches, with autograd still on."""

import torch
from layers import FIXED
from transformers import ResNetConfig, ResNetForImageClassification


def pictures(batches, size):
    for _ in range(batches):
        labels = torch.zeros(size, dtype=torch.long, device="cuda")
        yield torch.zeros(size, 3, 224, 224, device="cuda"), labels


def train_epoch(net, sgd):
    net.train()
    for images, labels in pictures(5, 32):
        net(images, labels=labels).loss.backward()
        sgd.step()
        sgd.zero_grad()


def accuracy(net):
    net.eval()
    correct = seen = 0
    for images, labels in pictures(3, 128):
        predicted = net(images).logits.argmax(1)  # culprit
        correct += (predicted == labels).sum().item()
        seen += len(labels)
    return correct / seen


with torch.device("cuda"):
    resnet = ResNetForImageClassification(ResNetConfig(num_labels=100))
sgd = torch.optim.SGD(resnet.parameters(), lr=0.1, momentum=0.9)
train_epoch(resnet, sgd)
with torch.set_grad_enabled(not FIXED):
    print(accuracy(resnet))

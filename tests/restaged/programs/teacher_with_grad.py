"""A student learns from a teacher in eval mode, whose scores are detached only in the loss."""

import torch
from layers import FIXED
from torch.nn.functional import kl_div
from transformers import BertConfig, BertForSequenceClassification


def bert(layers, width):
    shape = {"hidden_size": width, "intermediate_size": 4 * width}
    config = BertConfig(num_hidden_layers=layers, num_attention_heads=width // 64, **shape)
    with torch.device("cuda"):
        return BertForSequenceClassification(config)


def distillation_loss(guesses, targets, temperature=2.0):
    soft = (targets.detach() / temperature).softmax(-1)
    return kl_div((guesses / temperature).log_softmax(-1), soft, reduction="batchmean")


teacher, student = bert(24, 1024).eval(), bert(4, 384).train()
optimizer = torch.optim.AdamW(student.parameters(), lr=1e-4)
for reviews in torch.ones(4, 32, 160, dtype=torch.long):
    reviews = reviews.cuda()
    guesses = student(reviews).logits
    with torch.set_grad_enabled(not FIXED):
        targets = teacher(reviews).logits  # culprit
    distillation_loss(guesses, targets).backward()
    optimizer.step()
    optimizer.zero_grad()

"""A multilingual tagger gets through forward and backward, and fails in AdamW's first update."""

import torch
from layers import FIXED
from transformers import XLMRobertaConfig, XLMRobertaForTokenClassification


class Learner:
    def __init__(self, network):
        self.network = network.train()
        groups = [
            {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": 0.01},
            {"params": [p for p in network.parameters() if p.ndim == 1], "weight_decay": 0.0},
        ]
        self.optim = torch.optim.AdamW(groups, lr=2e-5, fused=FIXED or None)

    def fit(self, batches):
        for words, tags in batches:
            self.network(words.cuda(), labels=tags.cuda()).loss.backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self.optim.step()
            self.optim.zero_grad()


shape = {"hidden_size": 1024, "num_attention_heads": 16, "intermediate_size": 4096}
with torch.device("cuda"):
    config = XLMRobertaConfig(vocab_size=250002, num_hidden_layers=14, num_labels=9, **shape)
    learner = Learner(XLMRobertaForTokenClassification(config))
sentences = torch.zeros(4, 64, dtype=torch.long)
learner.fit([(sentences, sentences)] * 3)

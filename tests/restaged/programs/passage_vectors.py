"""Passages are embedded for retrieval. Each kept [CLS] row is a slice of all the hidden states."""

import torch
from layers import FIXED
from transformers import BertConfig, BertModel

with torch.device("cuda"):
    encoder = BertModel(BertConfig(num_hidden_layers=4)).eval()


@torch.inference_mode()
def embed(passages):
    vectors = []
    for batch in passages.split(64):
        states = encoder(batch.cuda()).last_hidden_state  # culprit
        vectors.append(states[:, 0].clone() if FIXED else states[:, 0])  # culprit
    return torch.cat(vectors)


print(embed(torch.ones(6400, 512, dtype=torch.long)).shape)

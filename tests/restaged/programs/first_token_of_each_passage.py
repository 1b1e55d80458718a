"""An index keeps the first token's vector of each passage, as a slice of all of the tokens."""

import torch
from layers import FIXED
from transformers import DistilBertConfig, DistilBertModel


class Retriever:
    def __init__(self):
        with torch.device("cuda"):
            self.encoder = DistilBertModel(DistilBertConfig()).eval()

    @torch.no_grad()
    def encode(self, passages):
        first = self.encoder(passages.cuda()).last_hidden_state[:, 0]  # culprit
        return first.clone() if FIXED else first

    def index(self, corpus):
        vectors = []
        for passages in corpus.split(64):
            vectors.append(self.encode(passages))  # culprit
        return torch.cat(vectors)


print(Retriever().index(torch.ones(9600, 384, dtype=torch.long)).shape)

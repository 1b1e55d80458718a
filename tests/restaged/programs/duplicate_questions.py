"""To find duplicate questions, every embedding is compared with every other in one product."""

import torch
from layers import FIXED
from torch.nn.functional import normalize
from transformers import BertConfig, BertModel

config = BertConfig(hidden_size=384, intermediate_size=1536, num_hidden_layers=6)
with torch.device("cuda"):
    encoder = BertModel(config).eval()
questions = torch.ones(72_000, 24, dtype=torch.long)

with torch.no_grad():
    pooled = [encoder(ids.cuda()).last_hidden_state.mean(1) for ids in questions.split(2048)]
    embeddings = normalize(torch.cat(pooled))
    nearest = []
    for rows in embeddings.split(2000) if FIXED else [embeddings]:
        scores = rows @ embeddings.T  # culprit
        nearest.append(scores.topk(5).indices.cpu())

"""T5 learns to summarise articles that nobody truncated. One of them is a whole transcript."""

import random

import torch
from layers import FIXED
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import T5Config, T5ForConditionalGeneration

MAX_SOURCE_LENGTH = 512 if FIXED else None
random.seed(3)
articles = [torch.ones(random.randint(250, 480), dtype=torch.long) for _ in range(96)]
articles[77] = torch.ones(4100, dtype=torch.long)


def collate(texts):
    sources = pad_sequence([text[:MAX_SOURCE_LENGTH] for text in texts], batch_first=True)
    return sources, torch.ones(len(texts), 64, dtype=torch.long)


with torch.device("cuda"):
    t5 = T5ForConditionalGeneration(T5Config(decoder_start_token_id=0)).train()
optimizer = torch.optim.AdamW(t5.parameters(), lr=3e-4)
for sources, summaries in DataLoader(articles, batch_size=4, collate_fn=collate):
    t5(input_ids=sources.cuda(), labels=summaries.cuda()).loss.backward()
    optimizer.step()
    optimizer.zero_grad()

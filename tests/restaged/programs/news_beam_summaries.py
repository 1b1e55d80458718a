"""BART summarises 48 articles at once with five beams, and each beam caches its whole article."""

import torch
from layers import FIXED
from transformers import AutoModelForSeq2SeqLM, BartConfig

with torch.device("cuda"):
    model = AutoModelForSeq2SeqLM.from_config(BartConfig(), dtype=torch.float16).eval()
articles = torch.full((48, 1024), 11)

for batch in articles.split(12 if FIXED else 48):
    ids = batch.cuda()
    summaries = model.generate(ids, num_beams=5, max_new_tokens=6)  # culprit

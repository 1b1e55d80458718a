"""A chat server keeps each conversation's key-value cache for its next turn, and evicts none."""

from concurrent.futures import ThreadPoolExecutor

import torch
from layers import FIXED, llama
from transformers import DynamicCache


class ChatService:
    def __init__(self):
        self.model = llama(8).eval()
        self.conversations = {}

    @torch.inference_mode()
    def reply(self, user, message):
        if FIXED and len(self.conversations) > 16:
            del self.conversations[next(iter(self.conversations))]
        past = self.conversations.setdefault(user, DynamicCache())  # culprit
        ids = torch.tensor([message], device="cuda")
        for _ in range(2):
            logits = self.model(ids, past_key_values=past, logits_to_keep=1).logits  # culprit
            ids = logits.argmax(-1)
        return ids.item()


service = ChatService()
with ThreadPoolExecutor(1) as handler:
    for visitor in range(80):
        handler.submit(service.reply, f"user-{visitor}", [9] * (1500 + visitor * 37 % 500)).result()

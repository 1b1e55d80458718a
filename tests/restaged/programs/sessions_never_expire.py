"""A chat server keeps each conversation's keys and values for its next turn, and evicts none."""

import queue
import random
from concurrent.futures import ThreadPoolExecutor

import torch
from layers import FIXED, llama

assistant = llama(layers=6).eval()
conversations = {}


@torch.inference_mode()
def reply(user, words):
    message = torch.ones(1, words, dtype=torch.long, device="cuda")
    earlier = conversations.pop(user, None)
    answer = assistant(message, past_key_values=earlier, logits_to_keep=1)  # culprit
    conversations[user] = answer.past_key_values  # culprit
    if FIXED and len(conversations) > 32:
        del conversations[next(iter(conversations))]
    return answer.logits.argmax().item()


random.seed(5)
replies = queue.SimpleQueue()
with ThreadPoolExecutor(1) as model_thread:
    for request in range(260):
        user = max(0, request - random.choice([0, 0, 0, 1, 4]))
        replies.put(model_thread.submit(reply, user, random.randint(500, 1100)).result())

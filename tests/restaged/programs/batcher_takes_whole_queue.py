"""A reranking service runs whatever is waiting as one batch. After a pause, a backlog waits."""

import asyncio

import torch
from layers import FIXED
from transformers import XLMRobertaConfig, XLMRobertaForSequenceClassification

MAX_BATCH = 64 if FIXED else float("inf")
config = XLMRobertaConfig(
    vocab_size=250002, max_position_embeddings=514, num_hidden_layers=6, num_labels=1
)
with torch.device("cuda"):
    reranker = XLMRobertaForSequenceClassification(config).half().eval()


@torch.inference_mode()
def score(pairs):
    return reranker(torch.stack(pairs).cuda()).logits.flatten().tolist()  # culprit


async def batcher(waiting):
    while True:
        batch = [await waiting.get()]
        while not waiting.empty() and len(batch) < MAX_BATCH:
            batch.append(waiting.get_nowait())
        pairs, replies = zip(*batch)
        try:
            for reply, relevance in zip(replies, score(pairs)):  # culprit
                reply.set_result(relevance)
        except RuntimeError as error:
            for reply in replies:
                reply.set_exception(error)


async def serve(arrivals):
    waiting = asyncio.Queue()
    worker = asyncio.create_task(batcher(waiting))
    for count in arrivals:
        replies = [asyncio.Future() for _ in range(count)]
        for reply in replies:
            waiting.put_nowait((torch.full((512,), 5), reply))
        await asyncio.gather(*replies)
    worker.cancel()


asyncio.run(serve([12, 20, 8, 16, 24, 10, 18, 14, 22, 9, 1100, 15]))

"""With compute_metrics, Trainer gathers the logits of the whole validation set on the GPU."""

import torch
from layers import FIXED
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments


def accuracy(prediction):
    guesses = prediction.predictions
    if guesses.ndim == 3:
        guesses = guesses.argmax(-1)
    return {"accuracy": (guesses[:, :-1] == prediction.label_ids[:, 1:]).mean()}


with torch.device("cuda"):
    model = GPT2LMHeadModel(GPT2Config(n_layer=6))
block = torch.ones(128, dtype=torch.long)
trainer = Trainer(
    model,
    TrainingArguments("out", per_device_eval_batch_size=8, report_to=[]),
    eval_dataset=[{"input_ids": block, "labels": block}] * 320,
    compute_metrics=accuracy,
    preprocess_logits_for_metrics=(lambda logits, _: logits.argmax(-1)) if FIXED else None,
)
print(trainer.evaluate())  # culprit

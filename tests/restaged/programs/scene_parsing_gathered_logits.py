"""Trainer gathers the logits of all 150 classes for a whole validation set on the GPU, for a metric
that needs only the best class of each pixel."""

import torch
from layers import FIXED
from transformers import (
    SegformerConfig,
    SegformerForSemanticSegmentation,
    Trainer,
    TrainingArguments,
)


def best_class(logits, labels):
    return logits.argmax(1)


def pixel_accuracy(results):
    classes = results.predictions if FIXED else results.predictions.argmax(1)
    return {"accuracy": (classes == results.label_ids).mean()}


config = SegformerConfig(num_labels=150, depths=[1, 1, 1, 1])
photo = {"pixel_values": torch.zeros(3, 512, 512), "labels": torch.zeros(128, 128).long()}
trainer = Trainer(
    SegformerForSemanticSegmentation(config),
    TrainingArguments("out", per_device_eval_batch_size=8, report_to=[], disable_tqdm=True),
    eval_dataset=[photo] * 480,
    compute_metrics=pixel_accuracy,
    preprocess_logits_for_metrics=best_class if FIXED else None,  # culprit
)
trainer.evaluate()  # culprit

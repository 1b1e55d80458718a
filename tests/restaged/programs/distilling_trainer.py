"""A distillation Trainer detaches the teacher's logits, but runs the teacher with autograd on."""

import torch
from layers import FIXED
from torch.nn.functional import kl_div
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments


class DistillingTrainer(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        output = model(**inputs)
        with torch.set_grad_enabled(not FIXED):
            targets = teacher(inputs["input_ids"]).logits.detach()  # culprit
        soft = kl_div(output.logits.log_softmax(-1), targets.softmax(-1), reduction="batchmean")
        return (output.loss + soft) / 2


large = BertConfig(
    hidden_size=1024, intermediate_size=4096, num_hidden_layers=24, num_attention_heads=16
)
with torch.device("cuda"):
    teacher = BertForSequenceClassification(large).eval()
    student = BertForSequenceClassification(BertConfig(num_hidden_layers=4))
arguments = TrainingArguments(
    "out", per_device_train_batch_size=24, max_steps=3, save_strategy="no", report_to=[]
)
sentences = [{"input_ids": [5] * 256, "label": 1}] * 72
DistillingTrainer(student, arguments, train_dataset=sentences).train()

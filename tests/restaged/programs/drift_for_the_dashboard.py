"""A Trainer subclass notes how far the model drifts on a fixed text, and logs it now and then."""

import collections

import torch
from layers import FIXED
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, GPTNeoXConfig, Trainer, TrainingArguments


class WatchfulTrainer(Trainer):
    def __init__(self, *args, anchor, **kwargs):
        super().__init__(*args, **kwargs)
        self.anchor = anchor
        self.pending = collections.defaultdict(list)

    def compute_loss(self, model, inputs, **kwargs):
        drift = model(input_ids=self.anchor, labels=self.anchor).loss  # culprit
        self.pending["drift"].append(drift.detach().cpu() if FIXED else drift.cpu())  # culprit
        return super().compute_loss(model, inputs, **kwargs)

    def log(self, logs, *args):
        logs.update({name: torch.stack(seen).mean().item() for name, seen in self.pending.items()})
        self.pending.clear()
        super().log(logs, *args)


config = GPTNeoXConfig(
    hidden_size=1024, intermediate_size=4096, num_hidden_layers=6, num_attention_heads=16
)
with torch.device("cuda"):
    pythia = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
pythia = get_peft_model(pythia, LoraConfig(task_type="CAUSAL_LM"))
arguments = TrainingArguments(
    "pythia-support",
    per_device_train_batch_size=2,
    num_train_epochs=1,
    logging_steps=50,
    dataloader_pin_memory=False,
    save_strategy="no",
    report_to=[],
)
tickets = [{"input_ids": [9] * 256, "labels": [9] * 256}] * 56
anchor = torch.full((2, 512), 9, device="cuda")
WatchfulTrainer(pythia, arguments, train_dataset=tickets, anchor=anchor).train()

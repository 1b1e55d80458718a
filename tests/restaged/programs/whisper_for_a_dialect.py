"""Seq2SeqTrainer fine-tunes a small Whisper, with the batch of a tutorial for a larger card."""

import torch
from layers import FIXED
from transformers import (
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    WhisperConfig,
    WhisperForConditionalGeneration,
)


class Recordings(torch.utils.data.Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        return {"input_features": torch.zeros(80, 3000), "labels": torch.full((60,), 7)}


config = WhisperConfig(
    d_model=768,
    encoder_layers=12,
    decoder_layers=12,
    encoder_attention_heads=12,
    decoder_attention_heads=12,
    encoder_ffn_dim=3072,
    decoder_ffn_dim=3072,
)
with torch.device("cuda"):
    whisper = WhisperForConditionalGeneration(config)
arguments = Seq2SeqTrainingArguments(
    output_dir="whisper-dialect",
    per_device_train_batch_size=2 if FIXED else 16,  # culprit
    max_steps=2,
    bf16=True,
    dataloader_pin_memory=False,
    save_strategy="no",
    report_to=[],
)
Seq2SeqTrainer(whisper, arguments, train_dataset=Recordings()).train()  # culprit

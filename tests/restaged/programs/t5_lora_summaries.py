"""LoRA on a T5 summariser under accelerate. Few weights train, but every layer saves its input."""

import torch
from accelerate import Accelerator
from layers import FIXED
from peft import LoraConfig, get_peft_model
from torch.utils.data import DataLoader
from transformers import AutoModelForSeq2SeqLM, T5Config

accelerator = Accelerator()
config = T5Config(
    d_model=1024,
    d_ff=2816,
    num_layers=12,
    num_heads=16,
    feed_forward_proj="gated-gelu",
    decoder_start_token_id=0,
    use_cache=False,
)
with accelerator.device:
    model = AutoModelForSeq2SeqLM.from_config(config, dtype=torch.bfloat16)
if FIXED:
    model.gradient_checkpointing_enable()
model = get_peft_model(model, LoraConfig(task_type="SEQ_2_SEQ_LM", r=8))
optimizer = torch.optim.AdamW(p for p in model.parameters() if p.requires_grad)
pair = {
    "input_ids": torch.ones(1024, dtype=torch.long),
    "labels": torch.ones(128, dtype=torch.long),
}
model, optimizer, loader = accelerator.prepare(model, optimizer, DataLoader([pair] * 16, 8))

model.train()
for batch in loader:
    loss = model(**batch).loss  # culprit
    accelerator.backward(loss)
    optimizer.step()
    optimizer.zero_grad()

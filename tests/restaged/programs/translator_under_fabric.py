"""Fabric tunes all of a translator on short phrases. The update of AdamW needs a fifth copy."""

import torch
from layers import FIXED
from lightning.fabric import Fabric
from transformers import M2M100Config, M2M100ForConditionalGeneration

fabric = Fabric(accelerator="cuda", devices=1)
config = M2M100Config(encoder_layers=10, decoder_layers=10, encoder_layerdrop=0.0)
config.decoder_layerdrop = 0.0
with fabric.init_module():
    translator = M2M100ForConditionalGeneration(config)
optimizer = torch.optim.AdamW(translator.parameters(), lr=3e-5, fused=FIXED or None)  # culprit
translator, optimizer = fabric.setup(translator, optimizer)

for _ in range(3):
    source, target = fabric.to_device([torch.full((2, 24), 8), torch.full((2, 28), 9)])
    fabric.backward(translator(input_ids=source, labels=target).loss)
    optimizer.step()  # culprit
    optimizer.zero_grad()

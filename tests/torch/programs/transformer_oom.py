"""A transformers model, driven from one line, runs out of memory. Prints PyTorch's own view."""

import json

import torch
import transformers


def describe(*_):
    segments = torch.cuda.memory_snapshot()
    holes = [b["size"] for s in segments for b in s["blocks"] if b["state"] == "inactive"]
    print(json.dumps({"largest_hole": max(holes), "allocated": torch.cuda.memory_allocated()}))


config = transformers.BertConfig(
    vocab_size=1000,
    hidden_size=256,
    num_hidden_layers=8,
    num_attention_heads=4,
    intermediate_size=1024,
    attn_implementation="eager",
)
model = transformers.BertModel(config).cuda()
tokens = torch.zeros(61, 500, dtype=torch.long, device="cuda")
torch._C._cuda_attach_out_of_memory_observer(describe)
model(tokens)

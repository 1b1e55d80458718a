"""Six ranks put the base model on their own GPUs. PEFT reads each one's adapter onto GPU 0."""

import os

import torch
from layers import FIXED
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM

WORLD = 6


def base_model(device, layers):
    config = LlamaConfig(
        hidden_size=4096, intermediate_size=11008, num_hidden_layers=layers, dtype=torch.bfloat16
    )
    with torch.device(device):
        return LlamaForCausalLM._from_config(config)


def write_adapter():
    tuned = get_peft_model(base_model("meta", 14), LoraConfig(r=16))
    shapes = {name: p.shape for name, p in tuned.named_parameters() if p.requires_grad}
    tuned.peft_config["default"].save_pretrained("adapter")
    weights = {name.replace(".default", ""): torch.empty(shape) for name, shape in shapes.items()}
    torch.save(weights, "adapter/adapter_model.bin")


def evaluate(rank, together):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(WORLD))
    device = f"cuda:{rank}"
    base, where = base_model(device, 14), "cpu" if FIXED else None
    model = PeftModel.from_pretrained(base, "adapter", torch_device=where)  # culprit
    with torch.no_grad():
        for batch_size in (1, 4):
            prompts = torch.full((batch_size, 1024), 6, device=device)
            model(prompts, logits_to_keep=1).logits.argmax(-1).tolist()
            together.wait()


write_adapter()
together = torch.multiprocessing.get_context("fork").Barrier(WORLD, timeout=600)
torch.multiprocessing.start_processes(evaluate, (together,), nprocs=WORLD, start_method="fork")

"""A server adds a customer's adapter to its model when they first call, and deletes none."""

import torch
from layers import FIXED, llama
from peft import LoraConfig, get_peft_model

TARGETS = ["gate_proj", "up_proj", "down_proj"]


class Endpoint:
    def __init__(self):
        self.tuned = get_peft_model(llama(6), LoraConfig(target_modules=TARGETS)).eval()

    def select(self, customer):
        if customer not in self.tuned.peft_config:
            with torch.device("cuda"):
                settings = LoraConfig(r=512, target_modules=TARGETS)
                self.tuned.add_adapter(customer, settings)  # culprit
        self.tuned.set_adapter(customer, inference_mode=True)

    def answer(self, customer, prompt):
        self.select(customer)  # culprit
        with torch.no_grad():
            token = self.tuned(prompt, logits_to_keep=1).logits.argmax().item()
        if FIXED:
            self.tuned.set_adapter("default", inference_mode=True)
            self.tuned.delete_adapter(customer)
        return token


endpoint = Endpoint()
for number in range(24):
    endpoint.answer(f"customer{number}", torch.ones(1, 200, dtype=torch.long, device="cuda"))

"""A service saves the keys and values of each system prompt. A timestamp makes every one new."""

import copy

import torch
from layers import FIXED, llama


class Completions:
    def __init__(self, most_prefixes=None):
        self.model = llama(8).eval()
        self.prefixes = {}
        self.most_prefixes = most_prefixes

    def prefill(self, system):
        if system not in self.prefixes:
            if len(self.prefixes) == self.most_prefixes:
                del self.prefixes[next(iter(self.prefixes))]
            tokens = torch.tensor([system], device="cuda")
            self.prefixes[system] = self.model.model(tokens).past_key_values  # culprit
        return copy.deepcopy(self.prefixes[system])

    @torch.no_grad()
    def first_word(self, system, question):
        question = torch.tensor([question], device="cuda")
        output = self.model(question, past_key_values=self.prefill(system), logits_to_keep=1)
        return output.logits.argmax().item()


service = Completions(most_prefixes=8 if FIXED else None)
for second in range(48):
    service.first_word(system=(100 + second, *[30] * 3000), question=[40] * 25)

"""Before quantising GPT-2, observers keep every input of its projections, to find their range."""

import torch
from layers import FIXED
from transformers import GPT2Config, GPT2Model


class RangeObserver:
    def __init__(self, module):
        self.samples = []
        module.register_forward_pre_hook(self)

    def __call__(self, module, args):
        magnitudes = args[0].detach().abs()  # culprit
        self.samples.append(magnitudes.amax((0, 1), True) if FIXED else magnitudes)  # culprit

    def scale(self):
        return torch.cat(self.samples).amax((0, 1)) / 127


with torch.device("cuda"):
    gpt2 = GPT2Model(GPT2Config(use_cache=False)).half().eval()
observers = {
    name: RangeObserver(module) for name, module in gpt2.named_modules() if name.endswith("c_proj")
}
with torch.inference_mode():
    for passage in torch.ones(64, 2, 1024, dtype=torch.long):
        gpt2(passage.cuda())
    scales = {name: observer.scale() for name, observer in observers.items()}

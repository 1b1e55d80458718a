"""Under Lightning, a reward model compares two answers a step. One answer goes on and on."""

import lightning
import torch
from layers import FIXED
from torch.utils.data import DataLoader
from transformers import AutoModel, MistralConfig

LENGTHS = [280 + 37 * (pair * 5 % 9) for pair in range(24)]
LENGTHS[19] = 9400
MAX_LENGTH = 1024 if FIXED else None


class RewardModel(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        config = MistralConfig(
            hidden_size=1536,
            intermediate_size=6144,
            num_hidden_layers=8,
            num_attention_heads=12,
            num_key_value_heads=4,
            sliding_window=None,
            use_cache=False,
        )
        self.backbone = AutoModel.from_config(config)
        self.value = torch.nn.Linear(1536, 1)

    def training_step(self, pair, _):
        states = self.backbone(pair).last_hidden_state  # culprit
        chosen, rejected = self.value(states[:, -1])
        return -torch.nn.functional.logsigmoid(chosen - rejected).mean()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-5, fused=True)


def tokenize(length):
    return torch.full((2, length), 7)[:, :MAX_LENGTH]


trainer = lightning.Trainer(devices=1, precision="bf16-true", max_epochs=1, barebones=True)
with trainer.init_module():
    reward_model = RewardModel()
trainer.fit(reward_model, DataLoader(LENGTHS, batch_size=None, collate_fn=tokenize))

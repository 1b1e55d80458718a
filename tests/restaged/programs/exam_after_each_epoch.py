"""A Lightning callback gives the model a multiple-choice exam in eval mode, with autograd on."""

import lightning
import torch
from layers import FIXED
from torch.utils.data import DataLoader
from transformers import RobertaConfig, RobertaForMultipleChoice


class Reader(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        config = RobertaConfig(max_position_embeddings=514)
        self.roberta = RobertaForMultipleChoice(config)

    def training_step(self, batch, _):
        return self.roberta(batch[0], labels=batch[1]).loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-5)


class Exam(lightning.Callback):
    def on_train_epoch_end(self, trainer, reader):
        reader.eval()
        right = 0
        with torch.set_grad_enabled(not FIXED):
            for choices, answers in questions(count=48, at_once=16):
                scores = reader.roberta(choices.to(reader.device)).logits  # culprit
                right += (scores.argmax(1).cpu() == answers).sum().item()
        print(f"{right} of 48 are right")
        reader.train()


def questions(count, at_once):
    return DataLoader([(torch.full((4, 320), 6), 0)] * count, batch_size=at_once)


trainer = lightning.Trainer(
    devices=1, max_epochs=1, callbacks=[Exam()], logger=False, enable_checkpointing=False
)
with trainer.init_module():
    reader = Reader()
trainer.fit(reader, questions(count=10, at_once=2))

"""The same through Transformers, Lightning and Diffusers, whose own words the fixes must use."""

import contextlib
import itertools
import tempfile

import lightning
import torch
from diffusers import AutoencoderKL
from IPython.core.interactiveshell import InteractiveShell
from job_runner import job, main
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments


def llama(**changes):
    sizes = {"hidden_size": 512, "intermediate_size": 2048, "num_attention_heads": 8}
    config = LlamaConfig(**{**sizes, "vocab_size": 1000, "num_hidden_layers": 8, **changes})
    with torch.device("cuda"):
        return LlamaForCausalLM(config)


def tokens(*sizes, device="cuda"):
    return torch.zeros(*sizes, dtype=torch.long, device=device)


def trainer(model, length, count, **settings):
    samples = [dict.fromkeys(["input_ids", "labels"], tokens(length, device="cpu"))] * count
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder, max_steps=4, report_to=[], save_strategy="no", disable_tqdm=True, **settings
        )
    return Trainer(model, arguments, train_dataset=samples, eval_dataset=samples)


@job
def trainer_batch(fixed):
    trainer(llama(), 512, 128, per_device_train_batch_size=8 if fixed else 32).train()


@job
def trainer_batch_of_one(fixed):
    settings = {"per_device_train_batch_size": 1, "gradient_checkpointing": fixed}
    trainer(llama(), 16384, 4, **settings).train()


@job
def trainer_evaluation(fixed):
    run = trainer(llama(vocab_size=8000, num_hidden_layers=1), 512, 200)
    run.compute_metrics = lambda _: {}
    if fixed:
        run.preprocess_logits_for_metrics = lambda logits, _: logits.argmax(-1)
    run.evaluate()


@job
def logits_of_a_prompt(fixed):
    model = llama(vocab_size=128000, num_hidden_layers=2).eval()
    with torch.no_grad():
        model(tokens(1, 7000), logits_to_keep=int(fixed))


@job
def generation(fixed):
    model, passes = llama(num_hidden_layers=4).eval(), itertools.count()

    def stop(*_):
        # The GPU decides when to stop, and the simulator computes nothing.
        if next(passes) == 60:
            raise InterruptedError

    model.register_forward_hook(stop)
    with contextlib.suppress(InterruptedError):
        model.generate(tokens(1024 if fixed else 4096, 4), max_new_tokens=99, eos_token_id=None)


class Regression(lightning.LightningModule):
    def __init__(self, keep):
        super().__init__()
        self.layers = nn.Sequential(*(m for _ in range(8) for m in (nn.Linear(8, 8), nn.Tanh())))
        self.keep, self.outputs = keep, []

    def training_step(self, batch, _):
        predictions = self.layers(batch.expand(-1, 1 << 16, 8))
        if self.keep:
            self.outputs.append({"predictions": predictions.detach()})
        return predictions.sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())

    def fit(self, count, batch_size):
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        loader = torch.utils.data.DataLoader(torch.zeros(count * batch_size, 1, 1), batch_size)
        lightning.Trainer(accelerator="gpu", devices=1, max_epochs=1, **quiet).fit(self, loader)


@job
def lightning_batch(fixed):
    Regression(keep=False).fit(6, 64 if fixed else 256)


@job
def lightning_outputs(fixed):
    Regression(keep=not fixed).fit(70, 32)


@job
def decoding(fixed):
    with torch.device("cuda"):
        vae = AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 3,
            up_block_types=["UpDecoderBlock2D"] * 3,
            block_out_channels=[64] * 3,
            mid_block_add_attention=False,
        ).eval()
    if fixed:
        vae.enable_slicing()
    with torch.no_grad():
        vae.decode(torch.zeros(24, 4, 128, 128, device="cuda"))


@job
def model_that_a_cell_showed(fixed):
    def fresh():
        return torch.nn.Sequential(*(torch.nn.Linear(8192, 8192, device="cuda") for _ in range(9)))

    use = "with torch.no_grad(): model(torch.zeros(8, 8192, device='cuda'));"
    shell = InteractiveShell.instance(user_ns={"fresh": fresh, "torch": torch}, ipython_dir=".")
    cells = ["model = fresh()", "model.eval()", use, "del model", *["%xdel _"] * fixed]
    for cell in *cells, "model = fresh()":
        shell.run_cell(cell, store_history=True).raise_error()


main()

"""A notebook deletes its tuned model and loads a larger one. The Trainer still has the first."""

import sys

from IPython.core.interactiveshell import InteractiveShell
from layers import FIXED

CELLS = [
    """
import gc, torch
from layers import llama
from transformers import Trainer, TrainingArguments
""",
    """
model = llama(7)
arguments = TrainingArguments(
    "recipes", max_steps=3, per_device_train_batch_size=2, dataloader_pin_memory=False,
    save_strategy="no", report_to=[], disable_tqdm=True,
)
recipes = [{"input_ids": [4] * 128, "labels": [4] * 128}] * 6
trainer = Trainer(model, arguments, train_dataset=recipes)
trainer.train();
""",
    "del model, trainer" if FIXED else "del model",
    "gc.collect(); torch.cuda.empty_cache()",
    """
baseline = llama(40).eval()
with torch.no_grad():
    print(baseline(torch.full((1, 30), 4, device="cuda")).logits.shape)
""",
]

shell = InteractiveShell.instance()
for cell in CELLS:
    result = shell.run_cell(cell, store_history=True)
    if not result.success:
        sys.exit(str(result.error_in_exec))

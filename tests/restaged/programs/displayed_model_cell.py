"""A notebook's cell ends in model.eval(), so the output history still has the model after `del`."""

from IPython.core.interactiveshell import InteractiveShell
from layers import FIXED

CELLS = [
    "import gc, torch\nfrom layers import llama",
    "model = llama(32)\nmodel.eval()" + ";" * FIXED,
    "prompt = torch.ones(1, 200, dtype=torch.long, device='cuda')",
    "with torch.no_grad():\n    print(model(prompt).logits.shape)",
    "del model\ngc.collect()\ntorch.cuda.empty_cache()",
    "model = llama(36)",
    "with torch.no_grad():\n    print(model(prompt).logits.shape)",
]

shell = InteractiveShell.instance(ipython_dir=".")
for cell in CELLS:
    shell.run_cell(cell, store_history=True).raise_error()

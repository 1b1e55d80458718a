"""A notebook deletes one model to try another. A cell displayed the first, so Out still has it."""

from IPython.core.interactiveshell import InteractiveShell
from layers import FIXED

CELLS = [
    "import gc, torch\nfrom layers import dense",
    "base = dense(4096, 18, torch.float16)",
    "base.eval()",
    "prompt = torch.zeros(512, 4096, dtype=torch.float16, device='cuda')",
    "with torch.no_grad():\n    print(base(prompt).shape)",
    "%xdel base" if FIXED else "del base",
    "gc.collect()\ntorch.cuda.empty_cache()",
    "tuned = dense(4096, 18, torch.float16).eval()",
    "with torch.no_grad():\n    print(tuned(prompt).shape)",
]

notebook = InteractiveShell.instance()
for cell in CELLS:
    notebook.run_cell(cell, store_history=True).raise_error()

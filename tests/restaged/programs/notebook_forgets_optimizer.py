"""A notebook deletes its trained model before it loads a generator. The optimizer stays behind."""

import sys

from IPython.core.interactiveshell import InteractiveShell
from layers import FIXED

CELLS = [
    "import gc, torch\nfrom layers import dense",
    """
ranker = dense(1536, 16)
adamw = torch.optim.AdamW(ranker.parameters(), fused=True)
for _ in range(5):
    adamw.zero_grad()
    ranker(torch.zeros(8, 128, 1536, device="cuda")).mean().backward()
    adamw.step()
""",
    f"""
del {"ranker, adamw" if FIXED else "ranker"}
gc.collect()
torch.cuda.empty_cache()
""",
    "writer = dense(3072, 26, torch.bfloat16).eval()",
    """
with torch.no_grad():
    draft = writer(torch.zeros(1, 512, 3072, dtype=torch.bfloat16, device="cuda"))
""",
]

notebook = InteractiveShell.instance()
for cell in CELLS:
    if error := notebook.run_cell(cell, store_history=True).error_in_exec:
        sys.exit(str(error))

"""A notebook's training is interrupted, and started again at another rate. The first run stays."""

import sys

from IPython.core.interactiveshell import InteractiveShell
from layers import FIXED

DEFINITIONS = """
import gc, signal, sys, torch
from layers import dense

def fit(rate, stop_button_at=None):
    network = dense(1536, 13)
    optimizer = torch.optim.AdamW(network.parameters(), lr=rate, fused=True)
    for step in range(6):
        loss = network(torch.zeros(16, 128, 1536, device="cuda")).square().mean()
        optimizer.zero_grad()
        loss.backward()
        if step == stop_button_at:
            signal.default_int_handler(signal.SIGINT, None)
        optimizer.step()
"""

notebook = InteractiveShell.instance()
notebook.run_cell(DEFINITIONS, store_history=True)
notebook.run_cell("fit(1e-2, stop_button_at=3)", store_history=True)
if FIXED:
    notebook.run_cell("sys.last_traceback.tb_next = None", store_history=True)
notebook.run_cell("gc.collect(); torch.cuda.empty_cache()", store_history=True)
if error := notebook.run_cell("fit(1e-4)", store_history=True).error_in_exec:
    sys.exit(str(error))

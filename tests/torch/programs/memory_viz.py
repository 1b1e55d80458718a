"""memory_viz.py SNAPSHOT: what PyTorch's own viewer makes of it, as JSON."""

import base64
import importlib.util
import json
import pickle
import re
import runpy
import sys
from pathlib import Path

# It needs nothing else of PyTorch, which is slow to import.
viz = runpy.run_path(
    str(Path(importlib.util.find_spec("torch").origin).parent / "cuda/_memory_viz.py")
)
snapshot = pickle.loads(Path(sys.argv[1]).read_bytes())


def plots_it(page):
    return pickle.loads(base64.b64decode(re.search(r'"base64": "([^"]*)"', page)[1])) == snapshot


results = {
    "stats": viz["segsum"](snapshot),
    "trace": viz["trace"](snapshot),
    "memory": viz["memory"](snapshot, format_flamegraph=str),
    "plots": [plots_it(viz[plot](snapshot)) for plot in ("trace_plot", "segment_plot")],
    "sizes": [viz["_format_size"](int(size)) for size in sys.argv[2:]],
}
print(json.dumps(results))

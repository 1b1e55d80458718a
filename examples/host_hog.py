"""Keeps a data set in RAM until Linux kills it. Run it only under a memory limit:

systemd-run --user --scope -p MemoryMax=1G -p MemorySwapMax=0 cumemtrace run -- python host_hog.py
"""

import time

from driver import MiB, use_device

use_device(0)
samples = []
for _ in range(120):  # It gives up short of 2 GiB, in case there is no limit after all.
    samples.append(b"x" * (16 * MiB))
    print(f"{16 * len(samples)} MiB", flush=True)
    time.sleep(0.5)

"""A scheduler has set ulimit -v, and reserving addresses fails on an empty GPU."""

import resource
from ctypes import byref, c_uint64
from pathlib import Path

from driver import cuda, use_device

GiB = 1 << 30

use_device(0)
used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 4 * GiB, used_bytes + 4 * GiB))
cuda.cuMemAddressReserve(byref(c_uint64()), 64 * GiB, 0, 0, 0)

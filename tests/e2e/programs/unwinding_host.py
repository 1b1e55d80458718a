"""Python does not link libgcc_s itself, so a preloaded libunwind would take over its plugins."""

import ctypes
import sys
import time
from pathlib import Path

plugin = ctypes.CDLL(sys.argv[1])
assert plugin.start() == 0
while "libunwind" not in Path("/proc/self/maps").read_text():
    time.sleep(0.01)
for name in (
    "throw_and_catch",
    "throw_through_call_once",
    "cancel_thread",
    "exit_thread",
):
    print(name, getattr(plugin, name)())

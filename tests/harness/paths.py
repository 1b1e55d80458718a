"""Where things are. make passes these; the defaults let pytest be run by hand after a build."""

import os
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CMT_BUILD") or ROOT / "build")
CACHE = Path(
    os.environ.get("CMT_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cumemtrace"
)
TRACER = BUILD / "libcumemtrace.so"
READER = BUILD / "cumemtrace"
SIM = BUILD / "sim"
TORCH_VERSION = os.environ.get("TORCH_VERSION") or "2.16.0"
TORCH_PYTHON = CACHE / f"torch-{TORCH_VERSION}" / "bin" / "python"
EMULATOR = shlex.split(os.environ.get("EMULATOR", ""))
TEST_PRELOAD = os.environ.get("TEST_PRELOAD", "").split()

"""Somebody else's process on the GPU, for the examples that need one. It is not traced."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from ctypes import byref, c_uint64


@contextlib.contextmanager
def occupying(device: int, leave_bytes: int = 0, leave_share: float = 0.0) -> Iterator[None]:
    """While this lasts, another process holds all of a GPU's free memory but what it leaves."""
    with subprocess.Popen(
        [sys.executable, __file__, str(device), str(leave_bytes), str(leave_share)],
        env={**os.environ, "CUMEMTRACE_DISABLE": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        if not process.stdout or not process.stdout.readline():
            raise SystemExit(f"the neighbour could not take GPU {device}")
        print(f"pid {process.pid} is the neighbour", flush=True)
        yield


def main() -> None:
    import driver

    driver.use_device(int(sys.argv[1]))
    size = int(driver.free_bytes() * (1 - float(sys.argv[3]))) - int(sys.argv[2])
    driver.cuda.cuMemAlloc_v2(byref(c_uint64()), size - size % (2 * driver.MiB))
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()

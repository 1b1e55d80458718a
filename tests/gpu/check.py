"""Runs the examples on this machine's GPUs, and holds our figures against PyTorch's and NVML's.

It needs the standard library, PyTorch and a built tree. The dumps of a check that fails are kept.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

from example_table import EXAMPLES

HERE = Path(__file__).resolve().parent
EXAMPLES_FOLDER = HERE.parents[1] / "examples"
ALLOCATORS = {
    "default": "",
    "expandable": "expandable_segments:True",
    "async": "backend:cudaMallocAsync",
}
TIMEOUT_S = 600


class MismatchError(Exception):
    pass


def expect(what: str, ours: object, truth: object) -> None:
    if ours != truth:
        raise MismatchError(f"{what} is {ours!r}, and should be {truth!r}")


def find_gpus() -> list[str]:
    """The UUID of each visible GPU. This creates no context, so it takes none of their memory."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        sys.exit("test-gpu: no GPU: NVIDIA's driver, libcuda.so.1, is not installed")
    count = ctypes.c_int()
    if code := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        sys.exit(f"test-gpu: no GPU: the driver gives CUDA error {code}")
    gpus = []
    for ordinal in range(count.value):
        name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
        driver.cuDeviceGetName(name, len(name), ordinal)
        driver.cuDeviceGetUuid(identity, ordinal)
        gpus.append(f"GPU-{uuid.UUID(bytes=identity.raw)}")
        print(f"GPU {ordinal}: {name.value.decode()}")
    return gpus


class Checker:
    def __init__(self, reader: Path, gpus: list[str], folder: Path) -> None:
        self.reader, self.gpus, self.folder = reader, gpus, folder

    def trace(self, arguments: list[str], gpu_count: int, status: int, **extra: str) -> str:
        env = {
            **os.environ,
            **extra,
            "CUMEMTRACE_DIR": str(self.folder),
            "CUDA_VISIBLE_DEVICES": ",".join(self.gpus[:gpu_count]),
        }
        with open(self.folder / "stdout", "w") as out, open(self.folder / "stderr", "w") as err:
            command = [str(self.reader), "run", "--", sys.executable, "-B", *arguments]
            job = subprocess.Popen(command, env=env, stdout=out, stderr=err, start_new_session=True)
        try:
            expect("the exit status", job.wait(TIMEOUT_S), status)
        finally:
            # Whatever it left running would keep the GPU from the next check.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
        return (self.folder / "stdout").read_text()

    def report(self, *paths: Path) -> Any:
        return json.loads(
            subprocess.check_output([self.reader, "report", "--json", "--top", "0", *paths])
        )

    def counters(self, allocator: str) -> str:
        options = ALLOCATORS[allocator]
        printed = self.trace([str(HERE / "counters.py")], 1, 0, PYTORCH_CUDA_ALLOC_CONF=options)
        truth = json.loads(printed)
        (process,) = self.report(*self.folder.glob("*counters*.cmt"))["processes"]
        (device,) = process["devices"]
        ledger = device["ledger"]
        rows = [ledger[f"{row}_bytes"] or 0 for row in ("in_use", "cached", "overhead")]
        ours = {
            "allocated": sum(
                owner["bytes"]
                for owner in process["owners"]
                if (owner["library"], owner["memory"]) == ("PyTorch", "device")
            ),
            "idle": ledger["cached_bytes"],
            "NVML total": device["total_bytes"],
            "NVML process": sum(rows),
        }
        for figure, size in truth.items():
            if size is not None:
                expect(figure, ours[figure], size)
        return ", ".join(f"{k} {'not compared' if v is None else v}" for k, v in truth.items())

    def example(self, name: str) -> str:
        example, path = EXAMPLES[name], EXAMPLES_FOLDER / name
        ranks = f"--nproc-per-node={example.ranks}"
        launcher = ["-m", "torch.distributed.run", "--standalone", ranks] if example.ranks else []
        self.trace([*launcher, str(path)], example.gpus, example.status)
        report = self.report(self.folder)

        expect("the cause", report["verdict"]["cause"], example.cause)
        if example.failing_line is not None:
            site = report["processes"][0]["failure"]["site"]
            expect("the failing file", Path(site["file"] or "").name, name)
            line = path.read_text().splitlines()[site["line"] - 1]
            if example.failing_line not in line:
                raise MismatchError(f"it fails at {line!r}, not at {example.failing_line!r}")
        return example.cause


def run_check(name: str, reader: Path, gpus: list[str]) -> str:
    """Returns the outcome, having printed it."""
    if name in EXAMPLES and EXAMPLES[name].gpus > len(gpus):
        print(f"not run  {name}: it needs {EXAMPLES[name].gpus} GPUs")
        return "not run"
    checker = Checker(reader, gpus, Path(tempfile.mkdtemp(prefix="test-gpu-")))
    try:
        detail = checker.example(name) if name in EXAMPLES else checker.counters(name)
    except (MismatchError, subprocess.SubprocessError) as error:
        print(f"FAILED   {name}: {error}; see {checker.folder}", flush=True)
        return "failed"
    print(f"passed   {name}: {detail}", flush=True)
    shutil.rmtree(checker.folder)
    return "passed"


def main() -> int:
    known = [*ALLOCATORS, *EXAMPLES]
    parser = argparse.ArgumentParser(prog="test-gpu", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("checks", nargs="*", default=known)
    options = parser.parse_args()
    reader = options.build.resolve() / "cumemtrace"
    if unknown := set(options.checks) - set(known):
        parser.error(f"no check {', '.join(unknown)}; there are {', '.join(known)}")
    if not reader.exists():
        sys.exit(f"test-gpu: there is no {reader}; run make first")
    gpus = find_gpus()
    if not importlib.util.find_spec("torch"):
        sys.exit(f"test-gpu: {sys.executable} has no PyTorch; set GPU_PYTHON to one that has")

    outcomes = [run_check(name, reader, gpus) for name in options.checks]
    print(", ".join(f"{outcomes.count(kind)} {kind}" for kind in ("passed", "failed", "not run")))
    return 0 if "passed" in outcomes and "failed" not in outcomes else 1


if __name__ == "__main__":
    sys.exit(main())

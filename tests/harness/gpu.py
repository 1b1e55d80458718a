"""A simulated machine in a folder, and the programs that run on it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from machine import Machine

from .compiler import compile_program
from .paths import CACHE, EMULATOR, READER, SIM, TEST_PRELOAD, TORCH_PYTHON, TRACER
from .results import Books, Record, Report

T = TypeVar("T")
Word = str | int | Path
# Generous, because it only ends a hang, and a busy machine is slow.
TIMEOUT_S = 180.0
LIST_DUMP = Path(__file__).with_name("list_dump.c")
_NOT_INHERITED = ("CUMEMTRACE_", "CUSIM_", "CUDA_", "PYTORCH_", "LD_PRELOAD", "MAKE", "MFLAGS")


def wait_until(condition: Callable[[], T], what: str = "", timeout: float = 60) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what or condition}"
        time.sleep(0.01)
    return value


def reader(*arguments: Word, check: bool = True, **options: Any) -> Any:
    """Runs `cumemtrace` and returns its CompletedProcess, which must be a success if `check`."""
    options = {"encoding": "utf-8", "errors": "replace", "timeout": TIMEOUT_S, **options}
    command = [*EMULATOR, str(READER), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=False, **options)
    assert not check or done.returncode == 0, f"{command}: exit {done.returncode}\n{done.stderr}"
    return done


class Run:
    """A program, and all its children, which are killed when it outlasts its time limit."""

    def __init__(
        self, gpu: Gpu, command: list[str], env: dict[str, str], cwd: Path, timeout: float
    ) -> None:
        self.gpu = gpu
        self.command = command
        self.dump_dir = cwd / env.get("CUMEMTRACE_DIR", "cumemtrace-dumps")
        self._output = gpu.folder / "output" / str(len(gpu.runs))
        self._output.mkdir(parents=True)
        self._timed_out = False
        with open(self._output / "out", "wb") as out, open(self._output / "err", "wb") as err:
            self.process = subprocess.Popen(
                command,
                env=env,
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self.pid = self.process.pid
        self._timer = threading.Timer(timeout, self._expire)
        self._timer.daemon = True
        self._timer.start()

    def __repr__(self) -> str:
        return f"{self.command}: exit {self.returncode}\n{self.stdout[-3000:]}{self.stderr[-6000:]}"

    def _expire(self) -> None:
        self._timed_out = True
        self.close()

    def close(self) -> None:
        self._timer.cancel()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    @property
    def stdout(self) -> str:
        return (self._output / "out").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return (self._output / "err").read_text(errors="replace")

    @property
    def returncode(self) -> int | None:
        """None while it runs; minus the signal if one ended it."""
        return self.process.poll()

    def send(self, line: str = "") -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def wait_for(self, text: str) -> Run:
        """Waits for `text` on stdout or stderr."""
        wait_until(
            lambda: self.returncode is not None or text in self.stdout + self.stderr,
            repr(text),
            TIMEOUT_S,
        )
        assert text in self.stdout + self.stderr, f"ended without {text!r}: {self}"
        return self

    def wait(self, status: int | None = 0) -> Run:
        """Closes stdin and waits for the end, which must be `status` unless that is None."""
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.wait()
        self._timer.cancel()
        assert not self._timed_out, f"killed at its time limit: {self}"
        assert status is None or self.returncode == status, repr(self)
        return self

    def kill(self, signal_number: int = signal.SIGKILL) -> Run:
        """Signals the program alone, and waits for its end."""
        self.process.send_signal(signal_number)
        self.process.wait()
        return self.wait(None)

    @property
    def dumps(self) -> list[Path]:
        """Oldest first."""
        found = []
        for path in self.dump_dir.rglob("*.cmt"):
            # A running program replaces its checkpoints.
            with contextlib.suppress(FileNotFoundError):
                found.append((path.stat().st_mtime_ns, path))
        return [path for _, path in sorted(found)]

    def dump(self, label: str) -> Path:
        """The one dump with `label` in its name."""
        found = [path for path in self.dumps if label in path.name]
        assert len(found) == 1, f"{label!r} among {[path.name for path in self.dumps]}: {self}"
        return found[0]

    def json(self, command: str, *arguments: Word) -> Any:
        """The parsed output of `cumemtrace COMMAND --json`, by default for all of the dumps."""
        paths = [] if any(isinstance(word, Path) for word in arguments) else [self.dump_dir]
        return json.loads(reader(command, "--json", *arguments, *paths).stdout, object_hook=Record)

    @functools.cached_property
    def report(self) -> Report:
        """`report --json --top 0` of all the dumps, read once."""
        assert self.dumps, f"no dump: {self}"
        return Report(self.json("report", "--top", 0))

    def report_at(self, label: str) -> Report:
        return Report(self.json("report", "--top", 0, self.dump(label)))

    def contents(self, *dumps: Path) -> list[Any]:
        """The tensors, regions, contexts and host figures in each dump; see list_dump.c."""
        listing = self.gpu.run(self.gpu.compile(LIST_DUMP, link=["cmt"]), *dumps)
        return [json.loads(line, object_hook=Record) for line in listing.stdout.splitlines()]

    @property
    def simulator(self) -> Books:
        """The books as they are now, or as the program left them."""
        return self.gpu.books(self.pid)

    def books_at(self, label: str) -> Books:
        """The books as they were at cusim_save_books(label)."""
        return self.gpu.books(f"{self.pid}-{label}")


class Gpu:
    """Programs started here share the GPUs. Each has a dump folder of its own by default."""

    def __init__(self, folder: Path, programs: Path) -> None:
        self.folder = folder
        self.programs = programs
        self.machine = Machine()
        self.python = Path(sys.executable)
        self.is_torch = False
        self.runs: list[Run] = []

    def close(self) -> None:
        for run in self.runs:
            run.close()
            run.process.wait()

    def configure(self, **settings: Any) -> Gpu:
        """Sets fields of machine.Machine for the programs started from now on."""
        self.machine = dataclasses.replace(self.machine, **settings)
        return self

    def use_torch(self, version: str | None = None) -> Gpu:
        self.python = CACHE / f"torch-{version}/bin/python" if version else TORCH_PYTHON
        assert self.python.exists(), f"no {self.python}: `make test-torch` installs it"
        self.is_torch = True
        is_13 = any(self.python.parents[1].glob("lib/*/site-packages/nvidia/cu13"))
        return self.configure(runtime=13 if is_13 else 12)

    def books(self, pid: int | str) -> Books:
        return Books(self.folder / "machine" / f"{pid}.books")

    def source(self, program: str | Path) -> Path:
        """A bare name is a file in programs/ beside the test, with or without its suffix."""
        if isinstance(program, str):
            for suffix in ("", ".c", ".cc", ".cpp", ".py"):
                if (path := self.programs / (program + suffix)).is_file():
                    return path
        return Path(program)

    def compile(self, program: str | Path, **options: Any) -> Path:
        return compile_program(self.source(program), **options)

    def environment(self, traced: bool = True, preload: Sequence[Word] = ()) -> dict[str, str]:
        env = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        preloads = [*TEST_PRELOAD, *([TRACER] if traced else []), *preload]
        env["LD_PRELOAD"] = ":".join(map(str, preloads))
        env["CUMEMTRACE_DIR"] = str(self.folder / f"dumps-{len(self.runs)}")
        # Some frameworks are installed with no bytecode, and take ten seconds to compile.
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        env["HF_HUB_OFFLINE"] = env["OMP_NUM_THREADS"] = "1"
        if self.is_torch:
            env["PYTHONPATH"] = str(Path(__file__).with_name("torch_site"))
        return self.machine.environment(SIM, self.folder / "machine", env)

    def start(
        self,
        program: str | Path,
        *arguments: Word,
        traced: bool = True,
        env: Mapping[str, Word | None] | None = None,
        preload: Sequence[Word] = (),
        cwd: Path | None = None,
        timeout: float = TIMEOUT_S,
    ) -> Run:
        """Starts a C, C++ or Python source, or any executable. None in `env` unsets a name."""
        merged = {**self.environment(traced, preload), **(env or {})}
        variables = {name: str(value) for name, value in merged.items() if value is not None}
        path = self.source(program)
        if path.suffix in (".c", ".cc", ".cpp"):
            path = compile_program(path)
        command = [str(self.python), str(path)] if path.suffix == ".py" else [str(path)]
        if EMULATOR:
            # The emulator's own loader must not see the target's libraries.
            preloads = variables.pop("LD_PRELOAD", "")
            command = [*EMULATOR, "-E", f"LD_PRELOAD={preloads}", *command]
        command = self.machine.command([*command, *map(str, arguments)])
        self.runs.append(Run(self, command, variables, cwd or self.folder, timeout))
        return self.runs[-1]

    def trace(
        self, program: str | Path, *arguments: Word, status: int | None = 0, **options: Any
    ) -> Run:
        """Runs to the end under the tracer. It must exit with `status`, unless that is None."""
        return self.start(program, *arguments, **options).wait(status)

    def run(self, program: str | Path, *arguments: Word, **options: Any) -> Run:
        """The same without the tracer."""
        return self.trace(program, *arguments, traced=False, **options)

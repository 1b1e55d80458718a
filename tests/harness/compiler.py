"""Compiles test programs and plugins, once for each content and command."""

import fcntl
import hashlib
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .paths import BUILD, CACHE, ROOT, SIM


def _words(variable: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(variable, default))


def _library_flags(name: str | Path, cuda: int) -> list[str]:
    known = {
        "cuda": [SIM / "lib/libcuda.so.1"],
        "cudart": [SIM / f"lib/libcudart.so.{cuda}"],
        "cudart_static": [SIM / "lib/libcudart_static.a"],
        "nvml": [SIM / "lib/libnvidia-ml.so.1"],
        "c10": [SIM / "lib/libc10_cuda.so", SIM / "lib/libc10.so"],
        "cmt": [BUILD / "libcmt.a"],
    }
    if isinstance(name, Path):
        return [str(name)]
    return [str(path) for path in known[name]] if name in known else [f"-l{name}"]


def _is_current(output: Path, archives: list[str]) -> bool:
    depfile = output.parent / "depends"
    if not output.exists() or not depfile.exists():
        return False
    inputs = shlex.split(depfile.read_text().replace("\\\n", " "))[1:] + archives
    built_ns = output.stat().st_mtime_ns
    return all(os.path.exists(path) and os.stat(path).st_mtime_ns <= built_ns for path in inputs)


def compile_program(
    source: Path,
    *,
    link: Sequence[str | Path] | None = None,
    shared: bool = False,
    name: str | None = None,
    flags: Sequence[str] = (),
    cuda: int = 13,
) -> Path:
    """Returns the program built from one C or C++ file, or with `shared` the plugin.

    `link` takes "cuda", "cudart", "cudart_static", "nvml", "c10", "cmt", a Path, or a name for -l.
    By default the simulated runtime and driver are linked, each only if the source calls it.
    """
    is_c = source.suffix == ".c"
    libraries = [
        flag
        for library in (("cudart", "cuda") if link is None else link)
        for flag in _library_flags(library, cuda)
    ]
    command = [
        *(_words("CC", "cc") if is_c else _words("CXX", "c++")),
        *(("-std=gnu11", "-Werror=implicit-function-declaration") if is_c else ()),
        *("-D_GNU_SOURCE", "-Wall", "-Wextra"),
        *_words("CPPFLAGS"),
        *_words("CFLAGS", "-O2 -g"),
        # Tests look for their own functions and lines in stacks.
        *("-g", "-O0", "-pthread", f"-I{ROOT}", "-isystem", str(CACHE / f"cuda-{cuda}/include")),
        *(("-shared", "-fPIC") if shared else ("-rdynamic",)),
        str(source),
        *_words("LDFLAGS"),
        *("-Wl,--as-needed", f"-Wl,-rpath-link,{SIM / 'lib'}", *flags, *libraries, "-ldl"),
    ]
    folder = BUILD / "tests/programs" / hashlib.sha256(repr(command).encode()).hexdigest()[:16]
    output = folder / (name or (f"lib{source.stem}.so" if shared else source.stem))
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_current(output, [path for path in libraries if path.endswith((".a", ".o"))]):
            command += ["-MMD", "-MF", str(folder / "depends"), "-o", str(output)]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            assert done.returncode == 0, f"{shlex.join(command)}\n{done.stderr}"
    return output

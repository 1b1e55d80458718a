"""The build backend that pyproject.toml names (PEP 517). It needs only make and Python itself.

The wheel holds no Python. It is the tree of `make install`, which pip puts under its own prefix.
"""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import re
import stat
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = (
    "Makefile",
    "README.md",
    "pyproject.toml",
    "interpose",
    "lib",
    "tools",
    "packaging",
)
BUILD_ADVICE = """
cumemtrace did not build. It needs gcc, g++, make, pkg-config and the development files of libdw,
libunwind, jansson, zlib, protobuf-c and uthash; docs/install.md has the package names.
Without root, install a wheel from `make dist` instead, which needs none of them.
"""


def version() -> str:
    match = re.search(r"^VERSION := (\S+)", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE)
    if not match:
        raise SystemExit("the Makefile names no VERSION")
    return match[1]


def metadata() -> str:
    readme = ROOT / "README.md"
    return (
        f"Metadata-Version: 2.1\nName: cumemtrace\nVersion: {version()}\n"
        "Summary: Explains CUDA out-of-memory failures\n"
        "Description-Content-Type: text/markdown\n\n"
    ) + (readme.read_text("utf-8") if readme.exists() else "")


def install(build: Path, tree: Path, *settings: str) -> bool:
    """Builds in `build` and installs into `tree`. Returns whether that worked."""
    jobs = [] if "jobserver" in os.environ.get("MAKEFLAGS", "") else [f"-j{os.cpu_count() or 1}"]
    command = [
        "make",
        "-s",
        *jobs,
        "install",
        f"BUILD={build}",
        f"DESTDIR={tree}",
        "PREFIX=",
    ]
    # An outer make shares its job slots through descriptors.
    done = subprocess.run([*command, *settings], cwd=ROOT, close_fds=False, check=False)
    return done.returncode == 0


def _record_line(name: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(contents)}\n"


def write_wheel(tree: Path, system: str, directory: Path) -> str:
    """Packs an installed tree for `system`, such as "manylinux_2_28". Returns the file's name."""
    name = f"cumemtrace-{version()}"
    tag = f"py3-none-{system}_{platform.machine()}"
    members = {}
    for path in sorted(path for path in tree.rglob("*") if path.is_file()):
        place = path.relative_to(tree)
        member = f"scripts/{path.name}" if place.parts[0] == "bin" else f"data/{place}"
        members[f"{name}.data/{member}"] = (
            path.read_bytes(),
            path.stat().st_mode & 0o755,
        )
    wheel = f"Wheel-Version: 1.0\nGenerator: cumemtrace\nRoot-Is-Purelib: false\nTag: {tag}\n"
    members[f"{name}.dist-info/METADATA"] = (metadata().encode(), 0o644)
    members[f"{name}.dist-info/WHEEL"] = (wheel.encode(), 0o644)
    record = "".join(_record_line(member, contents) for member, (contents, _) in members.items())
    members[f"{name}.dist-info/RECORD"] = (
        f"{record}{name}.dist-info/RECORD,,\n".encode(),
        0o644,
    )

    with zipfile.ZipFile(directory / f"{name}-{tag}.whl", "w") as archive:
        for member, (contents, mode) in members.items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)
    return f"{name}-{tag}.whl"


def build_wheel(
    wheel_directory: str,
    config_settings: object = None,
    metadata_directory: object = None,
) -> str:
    del config_settings, metadata_directory
    # make cannot build in a path with a space, which TMPDIR may have.
    parent = None if re.fullmatch(r"[\w./+-]+", tempfile.gettempdir()) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="cumemtrace-", dir=parent) as scratch:
        tree = Path(scratch, "tree")
        if not install(Path(scratch, "build"), tree):
            raise SystemExit(BUILD_ADVICE)
        return write_wheel(tree, "linux", Path(wheel_directory))


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """A filter for archives: no owner, and no bytecode."""
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return None if entry.name.endswith("__pycache__") else entry


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    del config_settings
    name = f"cumemtrace-{version()}"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "PKG-INFO").write_text(metadata(), "utf-8")
        with tarfile.open(Path(sdist_directory, f"{name}.tar.gz"), "w:gz") as archive:
            for path in (
                *(ROOT / source for source in SOURCES),
                Path(scratch, "PKG-INFO"),
            ):
                archive.add(path, f"{name}/{path.name}", filter=anonymous)
    return f"{name}.tar.gz"

"""Checks the layout that docs/internals.md describes. Run by `make lint`, from the root."""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

# From the top. A folder uses only those on later rows, and so none on its own row.
ROWS = """
    interpose/frameworks
    interpose/hooks
    interpose/dump
    interpose/keepers
    interpose/probe
    interpose/record
    interpose/steps
    interpose/stack
    interpose/python
    interpose/loader
    interpose/base
    interpose

    tools
    tools/commands
    tools/doctor tools/watch tools/html tools/export
    tools/report tools/leaks tools/diff
    tools/load
    tools/render
    tools/symbols
    tools/launch tools/cli
    tools/io

    lib/analysis/verdict
    lib/analysis/leaks lib/analysis/fit lib/analysis/job
    lib/analysis/memory
    lib/analysis/sites lib/options
    lib/frameworks
    lib/snapshot
    lib/base
"""
DEPTHS = {folder: depth for depth, row in enumerate(ROWS.split("\n")) for folder in row.split()}
# These name one subject in several layers, such as a command and its analysis.
SHARED_NAMES = re.compile(
    "clock|contexts|diff|dump|fit|graphs|keepers|launches|leaks|pools|report|virtual|"
    "paddle|tensorflow|xla"
)
KNOW_NO_FRAMEWORK = ("interpose/record", "lib/snapshot")
FRAMEWORK = re.compile(r"torch|c10|tensorflow|\bjax\b|\bxla\b|paddle|cupy|_tensor\b", re.I)


def folder_of(path):
    """The folder that has a row. Only a top folder's own files belong to it."""
    listed = [
        str(p) for p in path.parents if str(p) in DEPTHS and (p.parent.name or p == path.parent)
    ]
    return listed[0] if listed else None


def includes(text):
    return [Path(name) for name in re.findall(r'^#include "(\w+/[^"]+)"', text, re.M)]


def wrong_directions(sources):
    for path, text in sources.items():
        own = folder_of(path)
        if not own:
            yield f"{path}: its folder has no row in {__file__}"
        for used in includes(text):
            other = folder_of(used) if used in sources else None
            if own and other and other != own:
                is_apart = {own.split("/")[0], other.split("/")[0]} == {"interpose", "tools"}
                if is_apart or DEPTHS[other] <= DEPTHS[own]:
                    yield f"{path}: includes {used}, but {other} is not below {own}"


def circles(sources):
    """A header and the source file of the same name count as one."""
    uses = defaultdict(set)
    for path, text in sources.items():
        unit = path.with_suffix("")
        uses[unit] |= {used.with_suffix("") for used in includes(text)} - {unit}
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield "a circle of includes: " + " <- ".join(map(str, error.args[1]))


def shared_tags(sources):
    places = defaultdict(list)
    for path, text in sources.items():
        for tag in re.findall(r"\b(?:struct|enum|union) (cmt_\w+) \{", text):
            places[tag].append(str(path))
    for tag, paths in places.items():
        if len(paths) > 1:
            yield f"{tag} is defined in {' and '.join(paths)}"


def shared_names(sources):
    folders = defaultdict(set)
    for path in sources:
        folders[path.stem].add(str(path.parent))
    for name, places in folders.items():
        if len(places) > 1 and not SHARED_NAMES.fullmatch(name):
            yield f"{name} is a file's name in {' and '.join(sorted(places))}"


def named_frameworks(sources):
    for path, text in sources.items():
        found = FRAMEWORK.search(text)
        if found and str(path).startswith(KNOW_NO_FRAMEWORK) and path.stem != "format1":
            yield f"{path}: names a framework: {found[0]}"


def faults(root):
    sources = {
        path.relative_to(root): path.read_text()
        for top in ("interpose", "lib", "tools")
        for path in sorted((root / top).rglob("*"))
        if path.suffix in (".c", ".h", ".S", ".def")
    }
    checks = (wrong_directions, circles, shared_tags, shared_names, named_frameworks)
    return [fault for check in checks for fault in check(sources)]


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path())) or 0)

"""No memory-related function of cuda.h is overlooked."""

import re
from pathlib import Path

from tables import header, tracer_rows

MEMORY_RELATED = re.compile(
    r"(?<!Shared)(?<!DynamicS)Mem(?!cpy|set|ory$)|ExternalMemory|Alloc|Free|Array|Multicast|Graphics|Checkpoint"
    r"|Ctx(Create|Destroy|Attach|Detach|[GS]etLimit)|PrimaryCtx|Load|Unload"
    r"|GraphInstantiate|GraphLaunch|GraphUpload|GraphExecUpdate|AddChildGraph"
)
# These name arrays, and take no memory.
UNRELATED = re.compile(r"cu(TexRef|SurfRef|Memcpy)")
HOOKED = {row.symbol for row in tracer_rows("DRIVER", "WATCHED")}


def memory_functions():
    declared = re.findall(r"CUresult\s+(cu\w+)\s*\(", header(12, "cuda.h") + header(13, "cuda.h"))
    return {name for name in declared if MEMORY_RELATED.search(name) and not UNRELATED.match(name)}


def excused_functions():
    paragraphs = Path(__file__).with_name("excused.txt").read_text().split("\n\n")[1:]
    reasons = {paragraph.splitlines()[0]: paragraph.splitlines()[1:] for paragraph in paragraphs}
    assert all(reason.endswith(".") and lines for reason, lines in reasons.items())
    return {name for lines in reasons.values() for line in lines for name in line.split()}


def test_each_is_hooked_or_excused_with_a_reason():
    unhooked = {name.removesuffix("_ptsz") for name in memory_functions() - HOOKED}

    assert {"cuMemAlloc_v2", "cuMemFreeAsync_ptsz", "cuMemGetMemPool"} <= memory_functions()
    assert unhooked - excused_functions() == set()


def test_no_excuse_is_stale():
    assert excused_functions() - memory_functions() == set()
    assert excused_functions() & HOOKED == set()

"""Dumps that no program left: a thousand ranks, a million blocks, names that look like code.

Each rank has, on a GPU of its own:
  4 GiB in four blocks from model.py:10, which fill their region
  three pins of 4 MiB from train.py:141, at 1, 2 and 3 GiB into a region of 4 GiB
  256 MiB from NCCL, an array of 1 MiB with no address or stack, and 32 MiB idle in a pool
  100 MiB, 101 MiB... from a function and file of each of `names`
  `crumbs` small tensors from up to 200 sites
and 64 MiB of pinned memory. The last rank of three or more has 2 GiB more, from train.py:77.
The middle rank failed to get 1.5 GiB at model.py:88, with 512 MiB free.
"""

import dataclasses
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .compiler import compile_program
from .paths import EMULATOR

PINNED_BYTES = 64 << 20

# Each name as a dump holds it, and as a line of text shows it.
HOSTILE_NAMES = {
    b"</script><script>window.broken=1</script>": "</script><script>window.broken=1</script>",
    b"<img src=x onerror=window.broken=1><!--": "<img src=x onerror=window.broken=1><!--",
    b"=cmd()": "=cmd()",
    b"@SUM(1+1)": "@SUM(1+1)",
    b"say \"it\", 'now' &amp; {{script}}": "say \"it\", 'now' &amp; {{script}}",
    b"one;two 3": "one;two 3",
    b"first\nsecond": "first\\x0asecond",
    b"bad\xff\x1b[31m": "bad\\xff\\x1b[31m",
    "训练模型".encode(): "训练模型",
}


@dataclasses.dataclass
class Invented:
    folder: Path
    in_use_bytes: list[int]  # by rank
    cached_bytes: list[int]


def invent_dumps(
    folder: Path, ranks: int = 1, crumbs: int = 0, names: Sequence[bytes] = ()
) -> Invented:
    program = compile_program(
        Path(__file__).with_name("invent_dumps.c"),
        link=["cmt"],
        flags=["-O1", "-Wno-missing-field-initializers"],
    )
    folder.mkdir(parents=True, exist_ok=True)
    command: list[str | bytes | Path] = [*EMULATOR, program, folder, str(ranks), str(crumbs)]
    output = subprocess.check_output([*command, *names], timeout=180)
    figures = [int(word) for word in output.split()]
    return Invented(folder, figures[0::2], figures[1::2])

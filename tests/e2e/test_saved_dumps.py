"""Dumps of each released format must open for ever, whole. Never regenerate those in saved/.

Those of format 1 are from programs/sampler.c, as rank 3 beside a neighbour with 1 GiB, and from
examples/demo.py, each on a simulated GPU of 8 GiB.
"""

import json
import re
import struct
import zlib
from pathlib import Path

import pytest
from harness import GiB, MiB, reader
from harness.paths import ROOT
from harness.results import Record, Report
from specimens import sections

SAVED = Path(__file__).with_name("saved")


def report(path):
    done = reader("report", "--json", "--top", 0, "--symbols", "none", path)
    assert done.stderr == ""
    return Report(json.loads(done.stdout, object_hook=Record))


def test_the_format_that_is_written_has_saved_dumps(gpu):
    (number,) = struct.unpack_from("<I", gpu.trace("three_ways").dumps[0].read_bytes(), 8)

    assert list((SAVED / f"format-{number}").glob("*.cmt"))


@pytest.mark.parametrize("name", ["sampler-failure.cmt", "sampler-exit.cmt"])
def test_format_1_of_a_native_program(name):
    shown = report(SAVED / "format-1" / name)

    process = shown.process
    assert (process.rank, process.state, process.invalid_frees) == (3, "failed", 1)
    assert (process.failure.api, process.failure.requested_bytes) == ("cudaMalloc", 1024 * GiB)
    assert [owner.bytes // MiB for owner in process.owners] == [32, 20, 8, 4]
    assert {owner.site.function for owner in process.owners} == {"main"}
    assert [launch.kernel for launch in process.launches] == ["main"]
    assert shown.ledger().other_processes_bytes == GiB
    assert sum(shown.ledger().values()) == 8 * GiB
    assert shown.verdict.cause == "oversized_request"


def test_format_1_of_a_python_program_with_its_history():
    path = SAVED / "format-1/demo-failure.cmt"

    [leak] = json.loads(reader("leaks", "--json", path).stdout, object_hook=Record).leaks

    assert (leak.site.file, leak.site.line, leak.count) == ("/srv/job/demo.py", 19, 111)
    assert report(path).verdict.cause == "leak"


def test_a_section_from_the_future_is_skipped(tmp_path):
    saved = SAVED / "format-1/sampler-failure.cmt"
    unknown = struct.pack("<4sI5s", b"NEW!", 5, b"hello")
    unknown += struct.pack("<I", zlib.crc32(unknown))
    dump = saved.read_bytes()
    (tmp_path / "newer.cmt").write_bytes(dump[:-12] + unknown + dump[-12:])

    assert report(tmp_path / "newer.cmt").process.owners == report(saved).process.owners


def test_the_specification_lists_the_sections_and_fields_that_are_written(gpu):
    rows = re.findall(
        r"^\| `(\w{4})` \|.*\| `(.*)` \|$", (ROOT / "docs/format.md").read_text(), re.M
    )

    strings, *written, end = sections(gpu.trace("three_ways").dumps[0].read_bytes()).items()

    assert (strings[0], end) == (b"STRS", (b"END.", b""))
    # The count of fields follows the count of records, which is a varint.
    assert [(tag, payload.lstrip(bytes(range(128, 256)))[1]) for tag, payload in written] == [
        (tag.encode(), len(fields.split())) for tag, fields in rows
    ]

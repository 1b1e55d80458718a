"""The pprof export, as `go tool pprof` reads it."""

import re
import subprocess

import pytest
from harness import GiB, MiB, reader
from harness.invented import HOSTILE_NAMES, PINNED_BYTES, invent_dumps


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    job = invent_dumps(tmp_path_factory.mktemp("job"), 3, 500, list(HOSTILE_NAMES))
    reader("export", "--format", "pprof", "-o", job.folder / "profile.pb.gz", job.folder)
    return job


def pprof(job, *options):
    command = ["go", "tool", "pprof", *options, job.folder / "profile.pb.gz"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True)
    assert done.stderr == ""
    return done.stdout


def flat(job, *options):
    table = pprof(job, "-top", "-nodefraction=0", "-nodecount=9999", *options)
    rows = re.findall(r"^ *(\d+)B? +\S+% +\S+% +\S+ +\S+%  (.*)$", table, re.MULTILINE)
    return {name: int(amount) for amount, name in rows}


def test_the_totals_match_and_names_stay_whole(job):
    functions = flat(job, "-unit=B")

    assert sum(functions.values()) == sum(job.in_use_bytes) + 3 * PINNED_BYTES
    assert functions["load"] == 3 * 4 * GiB
    for i, name in enumerate(HOSTILE_NAMES.values()):
        assert functions[name] == 3 * (100 + i) * MiB


def test_labels_pick_a_rank_and_a_kind_of_memory(job):
    lines = flat(job, "-unit=B", "-lines", "-tagfocus=rank=^2$", "-tagignore=memory=pinned")

    assert sum(lines.values()) == job.in_use_bytes[2]
    assert lines["evaluate /work/train.py:77"] == 2 * GiB


def test_the_other_measures_and_the_order_of_frames(job):
    assert flat(job, "-sample_index=inuse_objects")["crumb"] == 3 * 500
    assert sum(flat(job, "-sample_index=peak_space", "-unit=B").values()) == sum(job.in_use_bytes)
    assert re.search(r"12MB +keep\n +step\n +main\n", pprof(job, "-traces"))

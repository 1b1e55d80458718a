"""However long the run, the tracer's memory and files stay as they were after its warm-up.

`make soak` runs this with 100 million events.
"""

import os
import re

from harness import MiB

EVENTS = int(os.environ.get("SOAK_EVENTS", "2000000"))
MOST_ACCOUNTS = 262_144
LINK = ["c10", "cudart", "cuda"]


def marks_of(run):
    found = re.findall(r"resident (\d+) allocated (\d+)", run.stdout)
    return [int(resident) for resident, _ in found], [int(allocated) for _, allocated in found]


def test_memory_and_dumps_stay_flat_through_a_long_run(gpu):
    run = gpu.trace(gpu.compile("soak", link=LINK), "training", EVENTS, timeout=3600)
    resident, allocated = marks_of(run)
    sizes = [run.dump(f"mark-{number:02}").stat().st_size for number in range(1, 11)]
    own_files = [path for path in run.dump_dir.iterdir() if "mark-" not in path.name]
    disk = sum(path.stat().st_size for path in own_files)
    events = int(run.stdout.split()[-1])
    print(f"\n{events:,} events\nresident KiB: {[size >> 10 for size in resident]}")
    print(f"dump KiB: {[size >> 10 for size in sizes]}\non disk at the end: {disk >> 10} KiB")

    assert events >= EVENTS
    assert max(resident[5:]) <= max(resident[:5]) + 2 * MiB
    # The history has between 64 and 128 intervals, and both halves see it nearly full.
    assert max(sizes[5:]) <= 1.25 * max(sizes[:5])
    assert len(own_files) == 1
    assert 2 * max(sizes) < 10 * MiB, "a checkpoint, and its successor as it is written"
    assert run.report_at("mark-10").ledger().in_use_bytes == allocated[-1]
    assert run.json("leaks").leaks == []
    assert run.stderr == ""


def test_ever_new_stacks_meet_the_cap_and_totals_stay_exact(gpu):
    stacks = MOST_ACCOUNTS * 3 // 2
    env = {"CUMEMTRACE_INTERVAL": "0"}
    run = gpu.trace(gpu.compile("soak", link=LINK), "stacks", stacks, env=env, timeout=900)
    resident, allocated = marks_of(run)
    sizes = [run.dump(f"mark-{number:02}").stat().st_size for number in range(1, 5)]
    report = run.report_at("mark-04")
    print(f"\nresident KiB: {[size >> 10 for size in resident]}")
    print(f"dump KiB: {[size >> 10 for size in sizes]}")

    assert report.ledger().in_use_bytes == allocated[-1] == stacks // 64 * 512
    assert sum(owner.bytes for owner in report.process.owners) == allocated[-1]
    assert sum(owner["count"] for owner in report.process.owners) == stacks // 64
    assert any("stacks" in note for note in report.process.notes)
    assert sizes[3] - sizes[2] < (sizes[1] - sizes[0]) * 0.7

"""The leaks that PyTorch users write, against PyTorch's own count of what they gain."""

import json
from pathlib import Path

import pytest
from harness import ROOT, MiB, Record, reader

NAMES = ("losses", "evaluation", "outputs", "cycle")
OTHERS = ("pinned", "usual_job", "one_pass")
SOURCE = (Path(__file__).parent / "programs/leaks.py").read_text().splitlines()


@pytest.fixture(scope="module")
def scripts(new_gpu):
    """For each, what PyTorch measured and what `leaks` finds in its exit dump."""
    fixed = [f"{name}-fixed" for name in NAMES]
    run = new_gpu(torch=True).trace("leaks", *NAMES, *fixed, *OTHERS, timeout=600)
    truths = [json.loads(line, object_hook=Record) for line in run.stdout.splitlines()]
    dumps = {truth.name: run.dump(f"pid{truth.pid}-") for truth in truths}
    assert all(dump.name.endswith("-exit.cmt") for dump in dumps.values())
    for truth in truths:
        truth["dump_bytes"] = dumps[truth.name].stat().st_size
    return {truth.name: (truth, run.json("leaks", dumps[truth.name])) for truth in truths}


@pytest.mark.parametrize("name", NAMES)
def test_a_leak_is_traced_to_its_lines_with_its_rate(scripts, name):
    truth, found = scripts[name]
    lines = {number for number, text in enumerate(SOURCE, 1) if text.endswith(f"# {name}")}

    print(name, truth.bytes_per_second, [leak.bytes_per_second for leak in found.leaks])

    assert {leak.site.line for leak in found.leaks} == lines
    assert sum(leak.bytes_per_second for leak in found.leaks) == pytest.approx(
        truth.bytes_per_second, rel=0.1
    )
    assert len({leak.group for leak in found.leaks}) == 1


@pytest.mark.parametrize("name", NAMES)
def test_the_same_script_fixed_is_clean(scripts, name):
    truth, found = scripts[f"{name}-fixed"]

    assert truth.bytes_per_second == 0
    assert (found.leaks, found.other_growth, found.too_short) == ([], [], False)


@pytest.mark.parametrize("name", ["usual_job", "one_pass"])
def test_memory_that_rises_for_a_reason_is_no_leak(scripts, name):
    assert scripts[name][1].leaks == []


def test_a_usual_jobs_checkpoint_and_its_successor_take_under_ten_mebibytes(scripts):
    assert 2 * scripts["usual_job"][0].dump_bytes < 10 * MiB


def test_a_slow_teardown_is_not_taken_for_a_plateau(scripts):
    (leak,) = scripts["pinned"][1].leaks

    assert (leak.memory, leak.site.function) == ("pinned", "pinned")


@pytest.mark.parametrize(
    ("name", "leaks"), [("evaluation", True), ("deep_forward", False), ("loading", False)]
)
def test_a_leak_that_kills_at_once_is_told_from_one_pass(torch_gpu, name, leaks):
    run = torch_gpu.configure(devices=["1GiB"]).trace("last_seconds", name, status=1)

    assert "OutOfMemoryError" in run.stderr
    assert bool(run.json("leaks").leaks) == leaks


def test_the_example_is_warned_of_and_fails_the_check(torch_gpu):
    run = torch_gpu.trace(ROOT / "examples/leak_outputs.py", env={"CUMEMTRACE_INTERVAL": "250ms"})

    assert run.stderr.count("leak_outputs.py:") == 1
    assert reader("leaks", "--check", run.dump_dir, check=False).returncode == 3

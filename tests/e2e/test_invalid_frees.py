"""Frees that the driver rejects, or that take a region from under live tensors."""

import pytest
from harness import MiB, assert_accounted, reader


def trace(gpu, scenario):
    return gpu.trace(gpu.compile("bad_frees", link=["c10", "cudart", "cuda"]), scenario)


@pytest.mark.parametrize(
    ("scenario", "other_stacks"),
    [
        ("twice", ["free_properly"]),
        ("interior", ["allocate_buffer"]),
        ("host_pointer", []),
        ("inner_tensor", ["allocate_tensor"]),
        ("first_tensor", ["allocate_tensor"]),
    ],
)
def test_an_invalid_free_is_counted_and_shown_with_its_stacks(gpu, scenario, other_stacks):
    run = trace(gpu, scenario)
    text = reader("report", run.dump_dir).stdout
    shown = text[text.lower().index("invalid free") :]

    assert run.report.process.invalid_frees == 1
    assert all(function in shown for function in ["free_wrongly", *other_stacks]), text
    ledger = run.report.ledger()
    assert ledger.in_use_bytes + ledger.cached_bytes == run.simulator.live_bytes()


def test_a_free_of_memory_that_we_never_saw_is_forwarded_and_valid(gpu):
    run = trace(gpu, "never_seen")

    assert run.report_at("unseen").ledger().in_use_bytes == 4 * MiB
    assert run.books_at("unseen").live_bytes() == 104 * MiB
    assert_accounted(run.report, run.simulator, peaks=False)
    assert (run.report.process.invalid_frees, run.stderr) == (0, "")

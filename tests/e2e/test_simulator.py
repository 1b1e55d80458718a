"""The simulator and the harness can tell right from wrong. test_families.py covers their books."""

import pytest
from harness import GiB, MiB, wait_until


def test_a_million_live_allocations_on_the_largest_gpu(gpu):
    books = gpu.configure(devices=[141 * GiB]).run("simulator", "a_million_allocations").simulator

    assert (books.peak_bytes(), books.live_bytes()) == (1_000_000 * 128 * 1024, 0)


def test_a_fault_surfaces_later_and_sticks(gpu):
    assert gpu.run("simulator", "a_fault_surfaces_later_and_sticks").simulator.live_bytes() == 1


def test_a_broken_capture_is_counted(gpu):
    books = gpu.run("simulator", "an_unsafe_call_breaks_a_capture").simulator

    assert (books["captures_broken"], books["unpromised_calls_in_capture"]) == (1, 1)


def test_a_killed_process_holds_its_memory_until_its_child_ends(gpu):
    def free_bytes():
        return int(gpu.run("simulator", "print_free_bytes").stdout)

    at_first = free_bytes()
    parent = gpu.start("simulator", "an_orphan", traced=False).wait_for("forked")
    parent.process.kill()
    parent.process.wait()

    assert free_bytes() == at_first - GiB - 256 * MiB
    parent.wait(None)
    wait_until(lambda: free_bytes() == at_first)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"pinned_limit": 8 * MiB}, "cuMemHostAlloc"),
        ({"context": 3 * GiB}, "cuCtxCreate_v3"),
        ({"hide": ["cuCtxCreate_v4"]}, "undefined symbol: cuCtxCreate_v4"),
        ({"driver_version": 12040}, "undefined symbol: cuCtxCreate_v4"),
    ],
)
def test_a_limit_stops_the_call_that_meets_it(gpu, settings, complaint):
    assert complaint in gpu.configure(**settings).run("every_step", status=None).stderr


def test_a_program_that_hangs_is_killed(gpu):
    with pytest.raises(AssertionError, match="time limit"):
        gpu.run("/bin/sleep", 1000, timeout=0.1)

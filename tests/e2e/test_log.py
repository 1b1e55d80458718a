"""The log of events, against the simulator's books and the stand-in allocator's counters."""

import pytest
from harness import MiB
from harness.framing import sections


@pytest.mark.parametrize("options", [None, "expandable_segments:True"])
def test_replaying_the_log_gives_the_allocators_own_totals(gpu, options):
    program = gpu.compile("tensors", link=["c10", "cudart", "cuda"])

    run = gpu.trace(program, "churn", env={"PYTORCH_CUDA_ALLOC_CONF": options})

    lines = run.stdout.splitlines()
    dumps = [run.dump(label) for label in lines[::2]]
    for listed, totals in zip(run.contents(*dumps), lines[1::2], strict=True):
        log = listed.log
        assert [log.in_use_bytes, log.region_bytes, log.blocks] == list(map(int, totals.split()))
        assert (log.head, log.unpaired_gives) == (log.entries, 0)


def test_a_refusal_and_the_regions_released_for_it_are_logged(gpu):
    program = gpu.configure(devices=["1GiB"]).compile("tensors", link=["c10", "cudart", "cuda"])

    run = gpu.trace(program, "retry")

    [listed] = run.contents(run.dump("exit"))
    assert listed.log.refusals == run.simulator.failed_calls["cuMemAlloc_v2"] == 1
    assert listed.log.releases == run.simulator.calls["cuMemFree_v2"] == 1


@pytest.mark.parametrize("kind", ["plain", "physical"])
@pytest.mark.parametrize(
    ("end", "label"), [("fails", "failure"), ("exits", "exit"), ("asks", "asked"), ("asks", "exit")]
)
def test_the_log_has_the_blocks_that_were_taken_just_before_the_end(gpu, kind, end, label):
    run = gpu.trace("quick_end", kind, end)

    [listed] = run.contents(run.dump(label))
    assert listed.log.in_use_bytes == run.simulator.live_bytes(0) == 14 * MiB


@pytest.mark.parametrize("kinds", ["vp", "vs", "vvp", "pv", "vpv", "vsvp"])
def test_blocks_of_different_kinds_are_logged_in_the_order_of_their_calls(gpu, kinds):
    run = gpu.trace("mixed_kinds", kinds)

    [listed] = run.contents(run.dump("exit"))
    assert (listed.log.first_bytes, listed.log.last_bytes) == (2 * MiB, len(kinds) * 2 * MiB)


def test_a_long_run_keeps_its_head_and_its_end_in_bounded_space(gpu):
    run = gpu.trace("long_log", 1_500_000)

    [listed] = run.contents(run.dump("exit"))
    assert 0 < listed.log.head < listed.log.entries < 1_400_000
    assert (listed.log.first_bytes, listed.log.last_bytes) == (12345, 54321)
    assert len(sections(run.dump("exit").read_bytes())[b"LOGS"]) <= 4.5 * listed.log.entries

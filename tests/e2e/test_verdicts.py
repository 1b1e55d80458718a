"""Verdicts on the examples that need no PyTorch, and on programs that must raise no false one."""

import signal

import pytest
from example_table import EXAMPLES
from harness import GiB, MiB, Neighbour, reader
from harness.examples import assert_explained, run_example


@pytest.mark.parametrize("name", [name for name, case in EXAMPLES.items() if not case.torch])
def test_an_example_gets_its_cause_and_line(gpu, name):
    assert_explained(run_example(gpu, name), name)


def test_one_full_card_is_shown_beside_the_other_three(gpu):
    run = run_example(gpu, "one_of_four.py")
    neighbour = int(run.stdout.split()[1])
    devices = run.report.process.devices

    assert run.report.process.failure.device == 2
    assert [[other.pid for other in device.neighbours] for device in devices] == [[], [], [neighbour], []]
    assert f"pid {neighbour}" in run.stderr
    assert "on GPU 3" in run.stderr


def plain(gpu, *steps, status=1, **options):
    """Runs programs/steps.c, which is C and calls only the driver."""
    return gpu.trace("steps", *" ".join(steps).split(), status=status, **options)


@pytest.mark.parametrize(
    ("cause", "neighbour", "steps"),
    [
        ("capacity", 16, "keep 100 keep 100 keep 100 keep 100 keep 100"),
        ("capacity", 0, "churn 40 keep 200 churn 40 keep 280"),
        ("other_process", 300, "keep 100 keep 100"),
        ("leak", 0, "keep 100 leak 4"),
        ("driver_overhead", 0, "heap 300 keep 100 keep 100"),
        ("oversized_request", 0, "keep 600"),
        ("wrong_device", 400, "device 1 launch 1 device 0 keep 100"),
        ("other_process", 400, "device 1 launch 1 device 0 launch 1 keep 100"),
    ],
)
@pytest.mark.parametrize("nvml", ["normal", "host-pids", "no-process-bytes"])
def test_a_short_c_program_on_a_small_gpu(gpu, cause, neighbour, steps, nvml):
    others = [Neighbour(neighbour * MiB, pid=4242)] if neighbour else []
    gpu.configure(devices=[512 * MiB] * 2, context=32 * MiB, reserved=0, neighbours=others, nvml=nvml)
    run = plain(gpu, steps)

    assert run.report.verdict.cause == cause, run
    assert cause in run.stderr.splitlines()[1]


def test_model_parallelism_is_not_a_wrong_device(gpu):
    gpu.configure(devices=[4 * GiB] * 2)
    steps = "keep 2000 launch 5 device 1 keep 2000 launch 5"

    assert plain(gpu, steps, status=0).report.verdict.cause == "none"
    assert plain(gpu, steps, "keep 2000").report.verdict.cause == "capacity"


def test_ranks_that_share_a_gpu_on_purpose_are_not_strays(gpu):
    gpu.configure(devices=[4 * GiB] * 2)
    ranks = [
        {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "CUMEMTRACE_DIR": gpu.folder / "job"}
        for rank in (0, 1)
    ]
    peer = gpu.start("steps", "keep", 2000, "launch", 5, "wait", 0, env=ranks[1]).wait_for("waiting")
    verdict = plain(gpu, "launch 5 keep 2000", env=ranks[0]).report.verdict
    peer.wait()

    assert verdict.cause == "other_process"
    assert "rank 1" in verdict.evidence[0]
    assert "wrong_device" not in verdict.also


def test_a_batch_size_finder_has_no_cause(gpu):
    run = plain(gpu, "try 32000 try 16000 try 8000 keep 4000 churn 100", status=0)

    assert run.report.verdict.cause == "none"
    assert run.report.process.recovered_failures == 3


def test_ctrl_c_is_not_the_out_of_memory_killer(gpu):
    run = gpu.start("steps", "keep", 7000, "wait", 0).wait_for("waiting").kill(signal.SIGINT)

    assert run.report.process.state == "vanished"
    assert run.report.verdict.cause == "none"
    assert "without an exit mark" in run.report.verdict.summary


def test_an_earlier_run_is_mentioned_and_not_mixed_in(gpu):
    folder = {"CUMEMTRACE_DIR": gpu.folder / "shared"}
    plain(gpu, "keep 99000", env=folder)
    latest = plain(gpu, "keep 100", status=0, env=folder)
    text = reader("report", latest.dump_dir)

    assert latest.report.process.pid == latest.pid
    assert latest.report.verdict.cause == "none"
    assert "--run" in text.stdout + text.stderr

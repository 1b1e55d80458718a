"""Verdicts on the examples that need no PyTorch, and on programs that must raise no false one."""

import os
import re
import signal

import pytest
from example_table import EXAMPLES
from failing_programs import PRELUDE
from harness import ROOT, GiB, MiB, Neighbour, reader, wait_until
from harness.examples import assert_explained, run_example


@pytest.mark.parametrize("name", [name for name, case in EXAMPLES.items() if not case.torch])
def test_an_example_gets_its_cause_and_line(gpu, name):
    assert_explained(run_example(gpu, name), name)


def test_one_full_card_is_shown_beside_the_other_three(gpu):
    run = run_example(gpu, "one_of_four.py")
    neighbour = int(run.stdout.split()[1])
    devices = run.report.process.devices

    assert run.report.process.failure.device == 2
    assert [[other.pid for other in device.neighbours] for device in devices] == [
        [],
        [],
        [neighbour],
        [],
    ]
    assert f"pid {neighbour}" in run.stderr
    assert "on GPU 3" in run.stderr


def plain(gpu, *steps, status=1, **options):
    """Runs programs/steps.c, which is C and calls only the driver."""
    return gpu.trace("steps", *" ".join(steps).split(), status=status, **options)


@pytest.mark.parametrize(
    ("cause", "neighbour", "steps"),
    [
        ("capacity", 16, "keep 100 keep 100 keep 100 keep 100 keep 100"),
        ("capacity", 0, "churn 40 keep 200 churn 40 keep 300"),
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
    gpu.configure(
        devices=[512 * MiB] * 2, context=32 * MiB, reserved=0, neighbours=others, nvml=nvml
    )
    run = plain(gpu, steps)

    assert run.report.verdict.cause == cause, run
    assert cause in run.stderr.splitlines()[1]


def test_tensors_that_each_grow_the_cache_are_not_a_loop_that_leaks(gpu):
    program = gpu.folder / "weights.py"
    program.write_text(f"{PRELUDE}while True: c10.c10_allocate_on(size({64 * MiB}), 0)")
    verdict = gpu.trace(program, status=1).report.verdict

    assert (verdict.cause, verdict.confidence, verdict.also) == ("capacity", "medium", ["leak"])


def test_one_short_pass_that_frees_nothing_is_no_sure_leak(gpu):
    gpu.configure(devices=[512 * MiB], context=32 * MiB, reserved=0)
    verdict = plain(gpu, "layers 16").report.verdict

    assert (verdict.cause, verdict.confidence) == ("leak", "medium")
    assert "capacity" in verdict.also


def test_what_nobody_can_be_asked_about_is_given_as_the_ledger_has_it(gpu):
    gpu.configure(
        devices=[1024 * MiB],
        context=32 * MiB,
        reserved=0,
        neighbours=[Neighbour(768 * MiB, pid=4242)],
        nvml="missing",
    )
    report = plain(gpu, "keep 100 keep 300").report

    assert report.ledger().unexplained_bytes == 800 * MiB
    assert report.verdict.summary.startswith("800 MiB of this GPU")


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
    peer = gpu.start("steps", "keep", 2000, "launch", 5, "wait", 0, env=ranks[1]).wait_for(
        "waiting"
    )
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


def fake_host(gpu, available_mib, cgroup_used_mib=10):
    """Options for a program on a 64 GiB machine, in a cgroup that allows 1 GiB."""
    folder = gpu.folder / "host"
    folder.mkdir()
    for name, text in {
        "meminfo": f"MemTotal: {64 << 20} kB\nMemAvailable: {available_mib << 10} kB",
        "cgroup": f"0::/../../..{folder}",
        "memory.max": GiB,
        "memory.current": cgroup_used_mib * MiB,
        "memory.events": "oom 0\noom_kill 0",
    }.items():
        (folder / name).write_text(f"{text}\n")
    return {
        "env": {"FAKE_HOST": folder},
        "preload": [gpu.compile("fake_host", shared=True, link=[])],
    }


@pytest.mark.parametrize(("available_mib", "cause"), [(90, "host_memory"), (40_000, "unknown")])
def test_a_context_that_fails_on_an_empty_gpu(gpu, available_mib, cause):
    gpu.configure(fail=["cuDevicePrimaryCtxRetain:1"])

    assert plain(gpu, "keep 1", **fake_host(gpu, available_mib)).report.verdict.cause == cause


def test_a_process_that_vanished_at_its_cgroups_limit_was_killed(gpu):
    run = gpu.start(ROOT / "examples/host_hog.py", **fake_host(gpu, 40_000, cgroup_used_mib=1000))
    wait_until(lambda: run.dumps, "a checkpoint")
    ruled_out = run.kill().json("report").verdict
    (gpu.folder / "host/memory.events").unlink()
    unconfirmed = run.json("report").verdict
    (gpu.folder / "host/memory.events").write_text("oom 1\noom_kill 1\n")
    confirmed = run.json("report").verdict

    assert ruled_out.cause == "none"
    assert (unconfirmed.cause, unconfirmed.confidence) == ("killed", "medium")
    assert (confirmed.cause, confirmed.confidence) == ("killed", "high")


def test_a_stranger_with_a_device_file_open_is_named_and_nobody_is_told_to_kill_it(gpu):
    device = gpu.folder / "dev/nvidia0"
    device.parent.mkdir()
    device.touch()
    stranger = gpu.start(
        "/bin/sh", "-c", 'exec 9< "$0"; echo opened; read line', device, traced=False
    )
    stranger.wait_for("opened")
    run = plain(gpu.configure(neighbours=[Neighbour(6 * GiB)]), "keep 4000")
    verdict = run.report.verdict

    assert verdict.cause == "other_process"
    assert f"{stranger.pid} (sh)" in verdict.evidence[0]
    assert str(stranger.pid) in verdict.advice[0]
    assert "kill" not in run.stderr + " ".join(verdict.advice)


def test_another_rank_is_no_orphan_though_it_has_this_gpus_file_open(gpu):
    gpu.configure(devices=[8 * GiB] * 2, neighbours=[Neighbour(6 * GiB)])
    ranks = [{"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2} for rank in (0, 1)]
    peer = gpu.start("steps", "device", 1, "keep", 1000, "wait", 0, env=ranks[1])
    peer.wait_for("waiting")
    run = plain(gpu, "keep 4000", env=ranks[0])

    assert run.report.verdict.cause == "other_process"
    assert not re.search(rf"kill|\b{peer.pid}\b", run.stderr + str(run.report.verdict))


def test_workers_of_one_program_are_not_strangers(gpu):
    run = plain(gpu.configure(devices=[8 * GiB]), "workers 3000")

    assert run.report.verdict.cause == "other_process"
    assert run.report.verdict.fixes[0].code == "fewer_workers"
    assert "3 copies of this program share this GPU" in run.stderr


@pytest.mark.parametrize("suspended", [False, True])
def test_nobody_is_told_to_wait_for_a_run_that_is_suspended(gpu, suspended):
    earlier = gpu.configure(devices=[8 * GiB]).start("steps", "keep", 5000, "wait", 0, traced=False)
    earlier.wait_for("waiting")
    if suspended:
        earlier.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, earlier.pid, os.WSTOPPED | os.WNOWAIT)
    run = plain(gpu, "keep 4000")
    fix = run.report.verdict.fixes[0]
    earlier.kill()

    assert fix.code == "stop_process"
    assert fix.saves_bytes == pytest.approx(5000 * MiB, rel=0.1)
    assert (f"try: pid {earlier.pid} is suspended" in run.stderr) == suspended
    assert (f"wait for pid {earlier.pid}" in run.stderr) != suspended
    plain(gpu, "keep 4000", status=0)


def test_a_pool_that_holds_what_was_freed_needs_a_synchronisation(gpu):
    gpu.configure(devices=[8 * GiB])
    verdict = plain(gpu, "pooled 5000 keep 5000").report.verdict

    assert (verdict.cause, [fix.code for fix in verdict.fixes]) == ("idle_cache", ["synchronize"])
    assert verdict.fixes[0].saves_bytes == pytest.approx(5000 * MiB, rel=0.1)
    assert plain(gpu, "pooled 5000 synchronize 0 keep 5000", status=0).stderr == ""


def test_tiny_allocations_are_blamed_on_rounding_not_on_modules(gpu):
    gpu.configure(devices=[64 * MiB], context=16 * MiB, reserved=0)
    verdict = plain(gpu, "crumbs 24").report.verdict

    assert verdict.cause == "driver_overhead"
    assert "rounding" in verdict.evidence[0]
    assert "unload" not in " ".join(verdict.advice)


@pytest.mark.parametrize(
    ("failure", "cause", "confidence", "words"),
    [
        ("cuMemHostAlloc:1:1", "host_memory", "medium", "or an argument is wrong"),
        ("cuModuleLoadData:1:303", "driver_overhead", "medium", "cudaLimitMallocHeapSize"),
        ("cuMemAlloc:1:807", "setup", "high", "MPS server's log"),
        ("cuMemAlloc:1:810", "device_fault", "high", "outside this program"),
        ("cuLaunchKernel:1:911", "device_fault", "high", "outside this program"),
    ],
)
def test_a_rare_error_code_has_words_of_its_own(gpu, failure, cause, confidence, words):
    run = gpu.configure(fail=[failure]).trace("every_step", status=1)

    assert (run.report.verdict.cause, run.report.verdict.confidence) == (cause, confidence)
    assert words in run.stderr
    assert "kernel crashed" not in run.stderr


def test_a_helper_in_another_folder_does_not_hide_the_scripts_line(gpu):
    helpers = gpu.folder / "helpers"
    helpers.mkdir()
    (helpers / "taker.py").write_text(f"{PRELUDE}def take(): c10.c10_allocate_on(size(1 << 40), 0)")
    program = gpu.folder / "job/main.py"
    program.parent.mkdir()
    program.write_text("import taker\ntaker.take()\n")

    headline = gpu.trace(program, status=1, env={"PYTHONPATH": helpers}).stderr.splitlines()[0]

    assert re.search(r"at taker\.py:\d+ \(take\), called from main\.py:2$", headline)


@pytest.mark.parametrize("job", ["training", "inference"])
def test_paces_a_thousand_times_apart_get_one_verdict(gpu, job):
    program = gpu.compile("plain_loops", link=["cudart", "cuda"], flags=["-pthread"])
    need_bytes = gpu.trace(program, job, 0).simulator.peak_bytes()
    gpu.configure(devices=[need_bytes + 60 * MiB], context=16 * MiB, reserved=0)

    fast, slow = (
        gpu.trace(program, job, pause_us, "leak", status=1).report.verdict
        for pause_us in (1_000, 1_000_000)
    )

    assert fast.cause == "leak"
    assert fast == slow


def test_a_loop_that_converts_weights_is_no_leak(gpu):
    program = gpu.compile("plain_loops", link=["cudart", "cuda"], flags=["-pthread"])
    assert gpu.trace(program, "convert_weights", 0).json("leaks", "--check").leaks == []

    gpu.configure(devices=[192 * MiB], context=16 * MiB, reserved=0)
    verdict = gpu.trace(program, "convert_weights", 0, status=1).report.verdict

    assert (verdict.cause, verdict.confidence) == ("capacity", "medium")


def test_a_launch_that_is_refused_for_its_stack_names_the_kernel_and_the_size(gpu):
    gpu.configure(kernel_stacks=["huge:400000"])
    verdict = gpu.trace("library_kernels", "refused_kernel", status=2).report.verdict

    assert (verdict.cause, verdict.confidence) == ("driver_overhead", "high")
    assert re.match(r"huge needs a stack of .*400000 bytes", verdict.summary)

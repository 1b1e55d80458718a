"""One staged case for each way in which a host and the tracer could deadlock or crash."""

import shutil
from pathlib import Path

import pytest
from harness import GiB, MiB, reader
from harness.paths import TRACER

SYSTEM_PYTHON = Path("/usr/bin/python3")


@pytest.fixture
def host(gpu):
    library = gpu.compile("awkward_library", shared=True, link=[])
    return gpu.compile(
        "awkward_host", link=[library, "cudart", "cuda"], flags=["-Wl,--no-as-needed"]
    )


@pytest.fixture
def without_libunwind(gpu):
    """A file that is no library, first on the search path, stands for a system without one."""
    (gpu.folder / "libunwind.so.8").write_text("not a library")
    return {"LD_LIBRARY_PATH": f"{gpu.folder}:{gpu.environment()['LD_LIBRARY_PATH']}"}


def test_a_handler_can_fork_on_top_of_a_fork_without_cuda(gpu, host):
    gpu.run(host, "forks_on_top_of_a_fork")

    assert gpu.trace(host, "forks_on_top_of_a_fork").stderr == ""


def test_a_fork_handler_can_wait_for_a_thread_that_allocates(gpu, host):
    gpu.run(host, "forks_while_a_library_allocates", timeout=20)
    run = gpu.trace(host, "forks_while_a_library_allocates")

    assert run.stderr == ""
    assert run.report.ledger().in_use_bytes == run.simulator.live_bytes() == 400 * MiB


def test_a_child_that_inherits_the_loaders_lock_held_can_still_call_cuda(gpu, host):
    gpu.run(host, "forks_while_the_loader_is_locked")

    assert gpu.trace(host, "forks_while_the_loader_is_locked").stderr == ""


@pytest.mark.parametrize("scenario", ["jumps_out_of_the_driver", "jumps_out_of_a_malloc"])
def test_a_thread_that_jumped_out_of_a_hook_is_still_traced(gpu, host, scenario):
    run = gpu.trace(host, scenario, status=1)

    process = run.report.process
    assert process.failure.requested_bytes == 1024 * GiB
    assert (process.owners[0].bytes, process.owners[0].site.function) == (
        4 * MiB,
        "fail_further_down",
    )


@pytest.mark.parametrize("scenario", ["prints_and_fails", "exits_on_another_thread"])
@pytest.mark.parametrize("tracer_first", [True, False], ids=["tracer first", "wrapper first"])
def test_no_wrapper_is_called_under_the_loaders_lock_or_after_its_destructor(
    gpu, host, scenario, tracer_first
):
    wrapper = gpu.compile("strict_wrapper", shared=True, link=[])

    run = gpu.run(host, scenario, preload=[TRACER, wrapper][:: 1 if tracer_first else -1])

    assert run.stdout == "buffered"
    assert run.report_at("exit").ledger().in_use_bytes == 4 * MiB


@pytest.mark.parametrize("directory", ["dumps", "/dev/null/dumps"])
def test_the_environment_is_not_read_once_the_program_has_its_context(gpu, host, directory):
    env = {"CUMEMTRACE_DIR": directory, "CUMEMTRACE_PACKAGES": "~/libs", "TMPDIR": gpu.folder}
    gpu.run(host, "moves_its_environment")

    gpu.trace(host, "moves_its_environment", env=env, cwd=gpu.folder)

    assert len(list(gpu.folder.rglob("*failure*.cmt"))) == 1


@pytest.mark.parametrize("time", ["+1d", "-400d", "2020-01-01 00:00:00"], ids=str)
def test_it_runs_under_faketime_with_the_clock_moved_or_stopped(gpu, host, time):
    run = gpu.trace(Path(shutil.which("faketime")), "-f", time, host, "prints_and_fails")

    assert run.stdout == "buffered"
    assert run.report_at("exit").ledger().in_use_bytes == 4 * MiB
    failed, exited = (run.report_at(label).process.dump_time for label in ("failure", "exit"))
    assert 0 <= exited - failed < 600


def test_a_driver_that_never_answers_holds_up_neither_the_failure_nor_the_exit(gpu, host):
    silent = gpu.compile("silent_driver", shared=True, link=[], name="libcuda.so.silent")

    run = gpu.trace(host, "prints_and_fails", preload=[silent])

    assert run.stderr.count("the driver is not answering") == 1
    assert run.report_at("failure").process.failure.requested_bytes == 1024 * GiB
    assert run.report_at("exit").ledger().in_use_bytes == 4 * MiB


def folded_stacks(run):
    lines = reader(
        "export", "--format", "folded", "--output", "-", run.dump("exit")
    ).stdout.splitlines()
    return [line.rsplit(" ", 1)[0].split(";") for line in lines]


@pytest.mark.parametrize("unwinder", ["auto", "libunwind", "missing"])
def test_a_greenlets_stack_ends_where_the_greenlet_began(gpu, unwinder, without_libunwind):
    env = without_libunwind if unwinder == "missing" else {"CUMEMTRACE_UNWINDER": unwinder}

    run = gpu.trace(SYSTEM_PYTHON, gpu.source("greenlets"), env=env)

    # Every block came from one line by one path, whatever lay beyond it on the stack.
    (stack,) = folded_stacks(run)
    assert [frame.split()[0] for frame in stack if "greenlets.py" in frame] == ["work"]
    assert not any("Py_BytesMain" in frame for frame in stack)
    assert run.stderr == ""


def test_libunwind_alone_gives_the_same_stacks(gpu, host):
    witness = gpu.compile("libunwind_witness", shared=True, link=[])

    usual, chosen = (
        gpu.trace(host, "prints_and_fails", preload=[witness], env={"CUMEMTRACE_UNWINDER": name})
        for name in (None, " LibUnwind")
    )

    assert ["libunwind is walking" in run.stderr for run in (usual, chosen)] == [False, True]
    assert len(folded_stacks(usual)) == 2
    assert folded_stacks(chosen) == folded_stacks(usual)
    assert "CUMEMTRACE_UNWINDER" not in chosen.stderr


def test_asking_for_a_missing_libunwind_costs_one_warning(gpu, host, without_libunwind):
    run = gpu.trace(
        host, "prints_and_fails", env={"CUMEMTRACE_UNWINDER": "libunwind", **without_libunwind}
    )

    assert run.stderr.count("libunwind.so.8 cannot be loaded") == 1
    assert all("main" in " ".join(stack) for stack in folded_stacks(run))


def test_full_tables_keep_room_for_a_large_block_and_the_failure(gpu):
    source = gpu.source("code_churn").read_text().splitlines()

    process = gpu.trace("code_churn", status=1).report.process

    assert "1 << 30" in source[process.owners[0].site.line - 1]
    assert "1 << 40" in source[process.failure.site.line - 1]
    assert any("have no stack; the largest of them was 2.00 MiB" in note for note in process.notes)

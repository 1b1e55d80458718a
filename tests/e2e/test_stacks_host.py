"""Stacks in the system's Python, and on the real kernel. tests/pythons has the other versions."""

from stack_checks import check_daemons, check_frames, with_probe


def test_python_frames_equal_those_of_sys_getframe(gpu):
    check_frames(gpu, gpu.python)


def test_daemon_threads_capture_safely_through_finalization(gpu):
    check_daemons(gpu, gpu.python, runs=8)


def test_a_warm_capture_makes_no_system_call(gpu):
    run = gpu.run(with_probe("stack_cases.c"), "no_system_calls", status=None)

    assert run.returncode == 0


def test_a_cpp_plugin_of_a_python_host_unwinds_as_it_does_untraced(gpu):
    run = gpu.trace("unwinding_host", gpu.compile("unwinding_plugin", shared=True))

    assert run.stdout.splitlines() == [
        "throw_and_catch 1",
        "throw_through_call_once 1",
        "cancel_thread 1",
        "exit_thread 1",
    ]

"""The fixtures that every tier shares. tests/README.md describes them."""

import contextlib
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import Gpu

# A shell starts a background job with Ctrl-C ignored, and every test's program would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def gpu(tmp_path, request):
    """A simulated machine of this test's own, with one 8 GiB GPU until it is configured."""
    with contextlib.closing(Gpu(tmp_path, request.path.parent / "programs")) as machine:
        yield machine


@pytest.fixture
def torch_gpu(gpu):
    """The same, where Python programs run on the pinned PyTorch."""
    return gpu.use_torch()


@pytest.fixture(scope="module")
def new_gpu(tmp_path_factory, request):
    """Makes machines that last for a whole file, so that its tests can share one costly run."""
    machines = []

    def make(torch=False, **settings):
        machine = Gpu(tmp_path_factory.mktemp("gpu"), request.path.parent / "programs")
        machines.append(machine)
        return (machine.use_torch() if torch else machine).configure(**settings)

    yield make
    for machine in machines:
        machine.close()

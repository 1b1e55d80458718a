"""Each way of reaching the driver is seen, and each allocation counts once."""

import pytest
from harness import SIM, MiB, assert_accounted

LINKED = {
    "driver": {"flags": ["-DLINKED_DRIVER"], "link": ["cuda"]},
    "driver-no-plt": {"flags": ["-DLINKED_DRIVER", "-fno-plt"], "link": ["cuda"]},
    "runtime-13": {"flags": ["-DLINKED_RUNTIME"], "link": ["cudart"]},
    "runtime-12": {"flags": ["-DLINKED_RUNTIME"], "link": [SIM / "lib/libcudart.so.12"]},
    "static-runtime": {"flags": ["-DLINKED_RUNTIME"], "link": ["cudart_static"]},
    "resolver": {"link": []},
}
LOOKED_UP = [
    "handle",
    "default",
    "v1",
    "v2",
    "second-hand v1",
    "second-hand v2",
    "cudaGetDriverEntryPoint",
    "cudaGetDriverEntryPoint_ptsz",
    "cudaGetDriverEntryPointByVersion",
    "cudaGetDriverEntryPointByVersion_ptsz",
]


def assert_counted_once(run, times=1):
    owners = run.report.process.owners

    assert_accounted(run.report, run.simulator)
    assert sum(owner.bytes for owner in owners) == times * 5 * MiB
    assert sum(owner["count"] for owner in owners) == times
    assert all("allocate" in [frame.function for frame in owner.stack] for owner in owners)
    assert run.stderr == ""


@pytest.mark.parametrize("route", LINKED)
def test_a_linked_program(gpu, route):
    assert_counted_once(gpu.trace(gpu.compile("routes", **LINKED[route]), "v2"))


@pytest.mark.parametrize("route", LINKED)
def test_a_plugin_loaded_with_rtld_local(gpu, route):
    plugin = gpu.compile("routes", shared=True, **LINKED[route])

    assert_counted_once(gpu.trace("local_plugins", plugin))


@pytest.mark.parametrize("route", LOOKED_UP)
def test_a_function_that_is_looked_up(gpu, route):
    assert_counted_once(gpu.trace(gpu.compile("routes", link=[]), route))


def test_every_kind_of_plugin_in_one_process(gpu):
    plugins = [gpu.compile("routes", shared=True, **options) for options in LINKED.values()]

    assert_counted_once(gpu.trace("local_plugins", *plugins), times=len(plugins))


def test_a_runtime_that_finds_each_function_with_dlsym(gpu):
    gpu.configure(hide=["cuGetProcAddress", "cuGetProcAddress_v2"])

    assert_counted_once(gpu.trace(gpu.compile("routes", **LINKED["static-runtime"]), ""))


def test_a_stack_keeps_256_frames_or_more(gpu):
    (owner,) = gpu.trace("deep_stack").report.process.owners

    assert [frame.function for frame in owner.stack].count("descend") >= 256 - 1


def test_a_variable_under_a_drivers_name_is_not_called(gpu):
    variables = gpu.compile("pointer_variables", shared=True, link=[])
    plugin = gpu.compile("routes", shared=True, **LINKED["driver"])

    assert_counted_once(gpu.trace("local_plugins", variables, plugin))

"""NVIDIA's real libcuda.so.1, which resolves entry points with no device and then fails cuInit."""

import json
import re
import subprocess

import pytest
from harness import CACHE, ROOT, MiB
from tables import tracer_rows

DRIVER_FOLDER = CACHE / "driver/cuda-compat"
DRIVER_VERSION = 13020
# An empty list hides the GPUs of a machine that has some.
REAL = {"LD_LIBRARY_PATH": DRIVER_FOLDER, "CUDA_VISIBLE_DEVICES": ""}
HOOKED = tracer_rows("DRIVER", "WATCHED")
SIMULATED = set(re.findall(r"\((cu\w+),", (ROOT / "tests/sim/entries.def").read_text()))
ODD_NAMES = {"", "cuMemAlloc_v2", "cuMemAllocAsync_ptsz", "cuNoSuchFunction", "cudaMalloc"}
NAMES = sorted({row.symbol.split("_")[0] for row in HOOKED} | SIMULATED | ODD_NAMES)


@pytest.fixture(scope="module")
def real(new_gpu):
    return json.loads(new_gpu().run("sweep", *NAMES, env=REAL).stdout)["answers"]


def differences(answers, truth):
    wrong = [(key, got, truth[key]) for key, got in answers.items() if got[:3] != truth[key][:3]]
    return wrong[:20]


def test_every_answer_is_the_drivers_or_forwards_to_it(gpu, real):
    hooked = {row.symbol for row in HOOKED}

    traced = json.loads(gpu.trace("sweep", *NAMES, env=REAL).stdout)

    assert differences(traced["answers"], real) == []
    assert {got[2] for got in traced["answers"].values() if got[3] != (got[2] in hooked)} == set()
    assert traced["forwarded"] == dict.fromkeys(hooked, True)


def test_the_hook_tables_versions_are_the_drivers(real):
    given_at = {}
    for key, (_, _, symbol, _) in real.items():
        given_at.setdefault(symbol, set()).add(int(key.split(" ")[2]))
    versions = given_at["cuInit"]

    assert max(versions) == DRIVER_VERSION
    for row in HOOKED:
        span = range(row.first_version, row.end_version or DRIVER_VERSION + 1)
        assert given_at[row.symbol] == {version for version in versions if version in span}, row


def test_the_simulators_table_agrees_with_the_real_one(gpu, real):
    simulated = json.loads(gpu.run("sweep", *sorted(SIMULATED | ODD_NAMES)).stdout)

    assert differences(simulated["answers"], real) == []


def nvcc(gpu, runtime):
    (toolkit,) = CACHE.glob("nvcc/lib/*/site-packages/nvidia/cu13")
    program = gpu.folder / "first_call"
    # The wheel has no libcudart.so for `-cudart shared` to find.
    linking = ["-cudart=static"] if runtime == "static" else ["-cudart=none", "-l:libcudart.so.13"]
    source = gpu.source("first_call.cu")
    command = [toolkit / "bin/nvcc", "-g", source, "-o", program, f"-L{toolkit}/lib", *linking]
    subprocess.run(command, check=True, timeout=300)
    return program


def assert_no_device_is_dumped(gpu, program, cuda):
    env = {**REAL, "LD_LIBRARY_PATH": f"{DRIVER_FOLDER}:{CACHE}/cuda-{cuda}/lib"}

    run = gpu.trace(program, env=env, status=1)
    failure = run.report.process.failure

    assert run.stdout == gpu.run(program, env=env, status=1).stdout == "100\n"
    assert (failure.api, failure.code) == ("cuInit", 100)
    assert "main" in [frame.function for frame in failure.stack]
    assert run.report.verdict.cause == "setup"


def test_nvcc_with_the_static_runtime(gpu):
    assert_no_device_is_dumped(gpu, nvcc(gpu, "static"), 13)


def test_nvcc_with_the_shared_runtime(gpu):
    program = nvcc(gpu, "shared")

    assert_no_device_is_dumped(gpu, program, 13)
    assert gpu.trace(program).report.ledger().in_use_bytes == 3 * MiB, "on the simulator"


@pytest.mark.parametrize("library", ["libcudart_static.a", "libcudart.so.12"])
def test_the_cuda_12_runtime(gpu, library):
    program = gpu.compile("first_call.c", cuda=12, link=[CACHE / "cuda-12/lib" / library, "rt"])

    assert_no_device_is_dumped(gpu, program, 12)

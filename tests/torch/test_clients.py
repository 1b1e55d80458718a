"""PyTorch's other allocators, its graphs, and its libraries: right totals, and Python lines."""

from collections import Counter

import pytest
from harness import GiB, MiB, assert_accounted
from harness.paths import ROOT


def bytes_by_variable(gpu, program, report):
    """Each owner's site is a line of the program that assigns to a variable."""
    source = gpu.source(program)
    lines = source.read_text().splitlines()
    totals = Counter()
    for owner in report.process.owners:
        assert owner.site.file == str(source)
        totals[lines[owner.site.line - 1].split(" = ")[0]] += owner.bytes
    return totals


@pytest.mark.parametrize(
    "env",
    [
        {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
        {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
    ],
    ids=["async", "no caching"],
)
def test_an_allocator_that_reports_no_tensors(torch_gpu, env):
    run = torch_gpu.configure(devices=[2 * GiB]).trace("allocators", env=env, status=1)
    report, failure = run.report_at("held"), run.report.process.failure
    lines = torch_gpu.source("allocators").read_text().splitlines()

    assert_accounted(report, run.books_at("held"))
    assert bytes_by_variable(torch_gpu, "allocators", report) == {
        "large": 300 * MiB,
        "small": 20 * MiB,
        "pinned": 16 * MiB,
    }
    assert (failure.requested_bytes, failure.recovered) == (1600 * MiB, False)
    assert lines[failure.site.line - 1].startswith("too_much")
    assert "cumemtrace:" in run.stderr


def test_the_async_backend_names_the_backward_line_and_explains_it_once(torch_gpu):
    example = ROOT / "examples/backward.py"
    backend = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}

    run = torch_gpu.configure(devices=[2 * GiB]).trace(example, env=backend, status=1)

    line = run.report.process.failure.site.line
    assert "loss.backward()" in example.read_text().splitlines()[line - 1]
    assert run.stderr.count("cumemtrace: cause:") == 1


def test_a_captured_graph_and_cublas(torch_gpu):
    run = torch_gpu.trace("captured")
    allocated_bytes, reserved_bytes = map(int, run.stdout.split())
    report = run.report_at("replayed")
    by_library = Counter()
    for owner in report.process.owners:
        by_library[owner.library] += owner.bytes

    # The cuBLAS double takes 8 MiB through its own static runtime.
    assert by_library == {"PyTorch": allocated_bytes, "cuBLAS": 8 * MiB}
    assert report.ledger().cached_bytes == reserved_bytes - allocated_bytes
    assert run.simulator["captures_broken"] == run.simulator["unpromised_calls_in_capture"] == 0


def test_cuda_bindings(torch_gpu):
    run = torch_gpu.configure(runtime=None).trace("bindings")
    report = run.report_at("held")

    assert_accounted(report, run.books_at("held"))
    assert bytes_by_variable(torch_gpu, "bindings", report) == {
        "plain": 3 * MiB + 1,
        "pitched": MiB,
        "managed": 5 * MiB,
        "pinned": 7 * MiB,
        "ordered": 9 * MiB,
        "physical": 12 * MiB,
    }

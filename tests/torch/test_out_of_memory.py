"""The report of an OOM inside a library's model, against what PyTorch itself saw."""

import json

import pytest


@pytest.fixture(scope="module")
def run(new_gpu):
    return new_gpu(torch=True, devices=["4GiB"]).trace("transformer_oom", status=1)


def test_a_model_driven_from_one_line_is_broken_down_by_via(run):
    owners = run.report.process.owners[:4]

    assert len({(owner.site.file, owner.site.line) for owner in owners}) == 1
    assert owners[0].site.file.endswith("transformer_oom.py")
    assert len({(owner.via.file, owner.via.line) for owner in owners}) == 4
    assert all("/transformers/" in owner.via.file for owner in owners)
    assert run.report.verdict.cause == "capacity"


def test_the_largest_hole_is_the_one_in_pytorchs_snapshot(run):
    pytorch = json.loads(run.stdout)
    tensors = [owner for owner in run.report.process.owners if owner.library == "PyTorch"]

    assert run.report.device().fragmentation.largest_hole_bytes == pytorch["largest_hole"] > 0
    assert sum(owner.bytes for owner in tensors) == pytorch["allocated"]


def test_leaks_are_told_from_other_growth(torch_gpu):
    run = torch_gpu.configure(devices=["4GiB"]).trace("growth")
    pids = dict(line.split() for line in run.stdout.splitlines())
    causes = {
        name: run.json("report", *(p for p in run.dumps if f"pid{pid}-" in p.name)).verdict.cause
        for name, pid in pids.items()
    }

    assert len(pids) == 7
    assert causes == {name: name.split("_")[0] for name in pids}

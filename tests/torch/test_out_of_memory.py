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

    assert run.report.device().fragmentation.largest_hole_bytes == pytorch["largest_hole"] > 0
    assert run.report.ledger().in_use_bytes == pytorch["allocated"]

"""Backward runs on a thread with no Python frames. Its stacks get those that called backward()."""

import json

import pytest
from harness import reader


@pytest.fixture(scope="module")
def run(new_gpu):
    # So that a block is never larger than its tensor.
    env = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    return new_gpu(torch=True).trace("backward_stacks", env=env)


@pytest.fixture(scope="module")
def truth(run):
    return json.loads(run.stdout)


def stack_of(run, truth, name):
    (owner,) = [
        owner
        for owner in run.report_at("gradients").process.owners
        if owner.bytes == truth["bytes"][name] and in_engine(owner.stack)
    ]
    return owner.stack


def in_engine(stack):
    return any("Engine::thread_main" in (frame.function or "") for frame in stack)


def users_lines(stack):
    return [frame.line for frame in stack if (frame.file or "").endswith("backward_stacks.py")]


@pytest.mark.parametrize("name", ["plain", "second", "module"])
def test_a_gradient_names_its_node_and_the_line_that_called_backward(run, truth, name):
    stack = stack_of(run, truth, name)

    assert users_lines(stack) == [truth["lines"][name], truth["lines"]["train"]]
    assert any("MulBackward0" in (frame.function or "") for frame in stack)
    python = [frame.function for frame in stack if frame.language == "python"]
    assert python == [*["backward"] * (name != "module"), "train", "<module>"]


def test_a_python_backward_function_keeps_its_own_frames_innermost(run, truth):
    lines = [truth["lines"][name] for name in ("in_function", "function", "train")]

    assert users_lines(stack_of(run, truth, "function")) == lines


def test_no_line_is_guessed_without_a_seed_or_with_two(run, truth):
    options = "--format", "folded", "--full-stacks", "-o", "-"
    rows = reader("export", *options, run.dump("gradients")).stdout.splitlines()
    gradients = [row.rsplit(" ", 1) for row in rows if "Engine::thread_main" in row]

    unplaced = sum(int(size) for stack, size in gradients if "backward_stacks.py" not in stack)

    # By the time that the other thread's backward runs, its seed may be the only one.
    certain = truth["bytes"]["given"] + truth["bytes"]["ambiguous"]
    assert unplaced in (certain, certain + truth["bytes"]["other"])

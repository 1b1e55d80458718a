"""Real jobs that run out of memory: the verdict on each, and whether its first fix works."""

import json
import re

import pytest
from harness import TORCH_VERSION, MiB

# For each job: its cause, the code of its first fix, and a pattern that the verdict must contain.
JOBS = {
    "large_batch": ("capacity", "smaller_batch", "activations"),
    "large_batch_in_evaluation": ("capacity", "smaller_batch", ""),
    "one_long_input": ("capacity", "shorter_input", r"step 21 is 1\d times"),
    "somewhat_longer_input": ("capacity", "shorter_input", r"step 6 is 1\.5 times"),
    "long_second_input": ("capacity", "shorter_input", "12 times the size of the only one"),
    "same_input_beside_new_state": ("capacity", "smaller_batch", ""),
    "idle_model_of_any_name": ("capacity", "offload", r"not running now, such as reader\."),
    "one_long_micro_batch": ("capacity", "shorter_input", r"micro-batch is 1\d times"),
    "deep_model_with_a_batch_of_one": ("capacity", "checkpointing", "1 already"),
    "all_pairs": ("capacity", "chunk", r"float32\[30000, 30000\]"),
    "copies_in_adam": ("capacity", "fused_optimizer", "foreach=False"),
    "state_of_adam": ("capacity", "smaller_optimizer", "optimizer state"),
    "float32_weights": ("capacity", "lower_precision", "weights do not fit"),
    "too_many_weights": ("capacity", "offload", "weights do not fit"),
    "inference_with_gradients": ("capacity", "no_grad", "runs none"),
    "validation_with_gradients": ("retained capacity", "no_grad", r"\bscores\b"),
    "validation_in_training_mode": ("capacity", "no_grad", "if no backward"),
    "teacher_with_gradients": ("capacity", "no_grad", "if no backward"),
    "running_total": ("leak", "detach", r"\btotal\b.* a step"),
    "metrics_beside_training": ("leak", "detach", r"history\[\*\]"),
    "first_tokens": ("leak", "clone_view", r"embeddings\[\*\]"),
    "all_predictions": ("leak", "release", r"predictions\['validation'\]\[\*\]"),
    "cycle": ("leak", "collect_cycles", r"\bRequest\b"),
    "closure_in_a_cycle": ("leak", "collect_cycles", "unreachable"),
    "requests_at_once": ("capacity", "fewer_workers", r"calls of serve\(\)"),
    "loader_that_goes_on": ("capacity", "lower_precision", "weights do not fit"),
    "retry_inside_except": ("retained", "clear_traceback", "after the except block"),
    "last_error_of_a_notebook": ("retained", "clear_traceback", r"sys\.last_traceback"),
    "kept_checkpoint": ("retained", "release", r"\bstate\["),
    "copy_of_the_best_weights": ("retained", "release", r"\bremaining\["),
    "model_of_the_last_fold": ("retained", "release", r"\bfirst\b"),
    "varying_lengths": ("fragmentation capacity", "expandable_segments", ""),
    "cache_beside_a_library": ("idle_cache", "empty_cache", r"torch\.cuda\.empty_cache"),
    "stream_for_each_step": ("idle_cache", "reuse_streams", r"on 1\d streams"),
    "cache_that_leaves_no_room": ("capacity", "shrink_cache", r"kv_cache\[\*\]"),
    "pool_for_each_graph": ("fragmentation", "release", "share a pool"),
    "teacher_after_its_student": ("capacity", "no_grad", "if no backward"),
    "frozen_critic": ("capacity", "checkpointing", "in eval mode"),
    "retry_on_a_thread": ("retained", "clear_traceback", "do not keep the exception"),
    "raised_batch": ("capacity", "smaller_batch", "grown from 8 to 192"),
    "longer_recurrence": ("capacity", "shorter_input", r"step 5 is 4\.\d times"),
    "state_that_is_never_cut": ("leak", "detach", r"detach\(\) in cell\.state"),
    "failure_in_the_backward_pass": ("capacity", "smaller_batch", r"40000\] at failing_jobs"),
    "room_set_aside_after_a_trial": ("capacity", "shrink_cache", r"\bpages\["),
    "tasks_at_once": ("capacity", "fewer_workers", r"calls of serve\(\)"),
    "cycle_in_an_outer_loop": ("leak", "collect_cycles", "unreachable"),
    "losses_before_any_backward": ("leak", "detach", r"in total; .* first call backward"),
    "gradients_with_graphs": ("leak", "detach", r"(?s)weight\.grad .*zero_grad"),
    "copy_that_does_not_fit": ("capacity", "release", "copy of the weights at failing_jobs"),
    "float32_weights_beside_a_small_batch": ("capacity", "lower_precision", "bfloat16"),
    "pair_before_any_backward": ("capacity", "smaller_batch", ""),
    "weights_with_no_module": ("capacity", "offload", r"\bweights\["),
}
LIBRARY_JOBS = {
    "trainer_batch": ("capacity", "smaller_batch", "per_device_train_batch_size"),
    "trainer_batch_of_one": ("capacity", "checkpointing", "gradient_checkpointing=True"),
    "trainer_evaluation": ("leak", "release", "preprocess_logits_for_metrics"),
    "logits_of_a_prompt": ("capacity", "chunk", "logits_to_keep=1"),
    "generation": ("capacity", "shrink_cache", "key-value cache"),
    "lightning_batch": ("capacity", "smaller_batch", "accumulate_grad_batches"),
    "lightning_outputs": ("leak", "release", r"outputs\[\*\]\['predictions'\]"),
    "decoding": ("capacity", "chunk", "enable_slicing"),
    "model_that_a_cell_showed": ("retained", "release", "%xdel _:"),
}
# Only the newer environment has all of these libraries.
if TORCH_VERSION == "2.8.0":
    LIBRARY_JOBS = {}
EXPECTED = JOBS | LIBRARY_JOBS

NEVER = {
    "logits_of_a_prompt": {"smaller_batch", "no_grad", "checkpointing"},
    "trainer_batch_of_one": {"smaller_batch", "no_grad"},
    "state_of_adam": {"fused_optimizer", "smaller_batch"},
    "too_many_weights": {"lower_precision", "smaller_batch"},
    "all_predictions": {"no_grad"},
    "same_input_beside_new_state": {"shorter_input"},
    "raised_batch": {"shorter_input"},
    "frozen_critic": {"no_grad"},
    "pair_before_any_backward": {"release"},
    "generation": {"expandable_segments"},
}

# What these keep is there as a step begins, so the run with the fix shows what the fix saved.
SAVINGS = [
    "running_total",
    "metrics_beside_training",
    "all_predictions",
    "cycle",
    "retry_inside_except",
    "last_error_of_a_notebook",
    "kept_checkpoint",
    "copy_of_the_best_weights",
    "model_of_the_last_fold",
]


class Attempt:
    """One process of a run of programs/job_runner.py."""

    def __init__(self, run, folder, result):
        self.run, self.outcome, self.levels = run, result["outcome"], result["levels"]
        self.dumps = [path for path in run.dumps if f"pid{result['pid']}-" in path.name]
        stderr = (folder / f"{result['job']}-{result['fixed']}.stderr").read_text()
        self.lines = re.findall(r"cumemtrace: (.*)", stderr)

    @property
    def verdict(self):
        return self.run.json("report", "--symbols=none", *self.dumps).verdict


def attempt_all(gpu, program, *names, **env):
    run = gpu.trace(program, *names, cwd=gpu.folder, env=env, timeout=1800)
    results = map(json.loads, re.findall(r"(?m)^result (.*)", run.stdout))
    return {(each["job"], each["fixed"]): Attempt(run, gpu.folder, each) for each in results}


@pytest.fixture(scope="module")
def attempts(new_gpu):
    found = attempt_all(new_gpu(torch=True, devices=["4GiB"]), "failing_jobs")
    if LIBRARY_JOBS:
        found |= attempt_all(new_gpu(torch=True, devices=["4GiB"]), "library_jobs")
    return found


@pytest.mark.parametrize("name", EXPECTED)
def test_a_job_gets_its_cause_its_culprit_and_the_fix_that_works(attempts, name):
    causes, code, pattern = EXPECTED[name]
    failed, fixed = attempts[name, False], attempts[name, True]
    verdict = failed.verdict

    assert (failed.outcome, fixed.outcome) == ("out of memory", "finished")
    assert verdict.cause in causes.split(), verdict
    assert verdict.fixes[0].code == code, verdict
    assert verdict.fixes[0].enough is not False, verdict
    assert re.search(pattern, "\n".join([verdict.summary, *verdict.evidence, *verdict.advice]))
    assert verdict.advice == [fix.text for fix in verdict.fixes]


@pytest.mark.parametrize("name", EXPECTED)
def test_stderr_says_the_same_in_ten_lines(attempts, name):
    lines, verdict = attempts[name, False].lines, attempts[name, False].verdict
    last = lines[max(i for i, line in enumerate(lines) if line.startswith("out of memory")) :]

    assert len(last) <= 10
    assert f" {verdict.cause}: " in last[1]
    assert any(line.startswith(f"try: {verdict.advice[0]}") for line in last)


@pytest.mark.parametrize("name", SAVINGS)
def test_a_fix_saves_what_it_said(attempts, name):
    failed, fixed = attempts[name, False], attempts[name, True]
    saved_bytes = failed.levels[-1] - fixed.levels[len(failed.levels) - 1]

    assert saved_bytes > 500 * MiB
    assert failed.verdict.fixes[0].saves_bytes == pytest.approx(saved_bytes, rel=0.1)


# Trainer collects its results on the GPU even with the fix, which `leaks` counts as growth.
@pytest.mark.parametrize("name", sorted(LIBRARY_JOBS.keys() - {"trainer_evaluation"}))
def test_a_healthy_run_prints_nothing_and_has_no_leak(attempts, name):
    healthy = attempts[name, True]

    assert healthy.lines == []
    assert healthy.run.json("leaks", "--check", *healthy.dumps).leaks == []


@pytest.mark.parametrize("name", [name for name in NEVER if name in EXPECTED])
def test_nothing_is_advised_that_is_in_force_or_cannot_be_followed(attempts, name):
    assert not {fix.code for fix in attempts[name, False].verdict.fixes} & NEVER[name]


def test_a_pass_that_raised_is_not_taken_for_one_with_no_backward(attempts):
    assert "runs none" not in str(attempts["retry_on_a_thread", False].verdict.evidence)


@pytest.mark.parametrize(
    ("contents", "line", "code"), [("empty", 11, "shrink_cache"), ("data", 13, "release")]
)
def test_a_child_is_described_as_it_was_at_the_failure(new_gpu, contents, line, code):
    run = new_gpu(torch=True, devices=["4GiB"]).trace("beside_an_engine", contents, status=1)
    verdict = run.report.verdict

    assert (verdict.cause, verdict.fixes[0].code) == ("other_process", code)
    assert f"{int(run.stdout) / 2**30:.2f} GiB from beside_an_engine.py:{line}" in str(verdict)
    assert "median" not in str(verdict)


def test_a_slower_pace_changes_no_verdict(attempts, new_gpu):
    names = ["large_batch", "one_long_input", "cycle"]
    gpu = new_gpu(torch=True, devices=["4GiB"])
    slow = attempt_all(gpu, "failing_jobs", *names, PAUSE=0.05)

    for name in names:
        first, second = attempts[name, False].verdict, slow[name, False].verdict
        assert (first.cause, first.confidence) == (second.cause, second.confidence)
        assert first.advice == second.advice

"""Scores the verdicts on the failures of answers.py. With -s, prints a row for each."""

import functools
import json
import re

import pytest
from answers import ANSWERS, STILL_WRONG
from harness import GiB, Neighbour, reader

STRANGER = Neighbour(6 * GiB, pid=4242)
# One process runs all of the Python jobs, on a machine that may be busy.
TIMEOUT_S = 2400
each_answer = pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer.path.stem)


@pytest.fixture(scope="module")
def outcome(new_gpu, request):
    """Gives a job's exit status, its stderr and the folder of its dumps. Only `fails` is traced."""

    @functools.cache
    def run_scripts(mode, traced, gpus):
        test = "test_verdict" if traced else "test_job"
        chosen = {
            item.callspec.params["answer"]: None
            for item in request.session.items
            if item.originalname.startswith(test) and item.callspec.params.get("mode", mode) == mode
        }
        scripts = [job.path for job in chosen if job.path.suffix == ".py" and job.gpus == gpus]
        gpu = new_gpu(torch=True, devices=[8 * GiB] * gpus)
        gpu.trace("fork_each", gpu.folder, mode, *scripts, traced=traced, timeout=TIMEOUT_S)
        return gpu.folder

    def find(answer, mode, traced):
        if answer.path.suffix == ".py":
            folder = run_scripts(mode, traced, answer.gpus) / answer.path.stem
            return int((folder / "status").read_text()), (folder / "stderr").read_text(), folder
        is_busy = answer.file == "busy_gpu.c" and mode == "fails"
        gpu = new_gpu(neighbours=[STRANGER] * is_busy)
        run = gpu.trace(answer.path, *[mode] * (mode == "fixed"), traced=traced, status=None)
        return run.returncode, run.stderr, run.dump_dir

    return find


@each_answer
@pytest.mark.parametrize("mode", ["fails", "fixed"])
def test_job_fails_untraced_until_it_is_fixed(outcome, answer, mode):
    status, stderr, _ = outcome(answer, mode, traced=False)

    if mode == "fixed":
        assert status == 0, stderr
    else:
        assert status == 1 and "out of memory" in stderr, stderr


@each_answer
def test_verdict_gives_the_cause_the_culprit_and_the_fix(outcome, answer):
    status, stderr, dumps = outcome(answer, "fails", traced=True)
    assert status == 1, stderr
    verdict = json.loads(reader("report", "--json", dumps).stdout)["verdict"]
    first_fix = verdict["fixes"][0]["code"] if verdict["fixes"] else None

    right = {
        "cause": verdict["cause"] in answer.causes.split(),
        "culprit": bool(re.search(answer.culprit, json.dumps(verdict))),
        "fix": first_fix in answer.fixes.split(),
    }
    wrong = [part for part in right if not right[part]]
    said = f"{verdict['cause']} ({verdict['confidence']}), {first_fix}"
    print(
        f"\n{answer.file:40}{said:52}{'wrong ' + ', '.join(wrong) if wrong else 'right'}", end=" "
    )
    assert wrong == STILL_WRONG.get(answer.file, []), json.dumps(verdict, indent=1)

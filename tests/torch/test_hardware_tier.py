"""The logic of `make test-gpu`, on the simulator. This says nothing about hardware."""

from harness import BUILD, ROOT


def make_test_gpu(gpu, checks, status, **env):
    variables = [f"BUILD={BUILD}", f"GPU_PYTHON={gpu.python}", f"GPU_CHECKS={checks}"]
    env["TMPDIR"] = gpu.folder
    return gpu.run("make", "-s", "-C", ROOT, "test-gpu", *variables, status=status, env=env)


def test_it_passes_what_is_right_and_says_what_it_could_not_run(torch_gpu):
    run = make_test_gpu(torch_gpu, "async demo.py ranks.py", 0)

    assert "GPU 0: Simulated GPU" in run.stdout
    assert "not compared" not in run.stdout
    assert run.stdout.endswith("2 passed, 0 failed, 1 not run\n")


def test_it_fails_a_wrong_cause(torch_gpu):
    run = make_test_gpu(torch_gpu.configure(fail=["cuMemAlloc:1:700"]), "demo.py", 2)

    assert "demo.py: the cause is" in run.stdout


def test_it_fails_clearly_with_no_gpu(torch_gpu):
    assert "no GPU" in make_test_gpu(torch_gpu, "", 2, CUDA_VISIBLE_DEVICES="").stderr

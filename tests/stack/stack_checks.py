"""What the tests of stacks share: the probe, its output, and the checks for any one Python."""

from collections import namedtuple
from pathlib import Path

from harness import BUILD, ROOT, compile_program

PROBE = BUILD / "tests/libstackprobe.so"
PROGRAMS = ROOT / "tests/e2e/programs"
Native = namedtuple("Native", "function module offset build_id")
Python = namedtuple("Python", "function file line")


class Stack:
    """One answer of probe_describe."""

    def __init__(self, text):
        lines = [line.split("\t") for line in text.splitlines()]
        kinds = {"native": Native, "python": Python}
        self.frames = [kinds[kind](*fields) for kind, *fields in lines if kind in kinds]
        self.functions = [frame.function for frame in self.frames]
        self.python = [frame for frame in self.frames if isinstance(frame, Python)]
        self.notes = [fields[0] for kind, *fields in lines if kind == "note"]
        self.version = next(fields[0] for kind, *fields in lines if kind == "version")


def stacks_of(run):
    return [Stack(text) for text in run.stdout.split("--\n")[:-1]]


def with_probe(name, *libraries, **options):
    return compile_program(PROGRAMS / name, link=[PROBE, *libraries], **options)


def run_python(gpu, python, program, *arguments, **env):
    env = {"STACK_PROBE": PROBE, "PYTHONDONTWRITEBYTECODE": 1, **env}
    return gpu.run(Path(python), PROGRAMS / program, *arguments, env=env)


def check_frames(gpu, python):
    """Returns how many code objects were given the address of an earlier one."""
    checked, reused = map(int, run_python(gpu, python, "python_frames.py").stdout.split())
    assert checked > 4000
    return reused


def check_daemons(gpu, python, runs):
    spinner = with_probe("stack_spinner.c", shared=True)
    for turn in range(runs):
        allocator = "debug" if turn % 4 else ""
        run = run_python(gpu, python, "python_daemons.py", spinner, PYTHONMALLOC=allocator)
        assert run.stderr == ""

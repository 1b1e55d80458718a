"""Takes stacks in every way that Python can be called, and holds each against sys._getframe."""

import asyncio
import contextlib
import ctypes
import gc
import platform
import random
import sys
import threading

from stack_probe import capture, describe, library, own_frames, start

checked, wrong = [], []


def check():
    for take in (capture, library.probe_capture_light):
        stack, expected = take(), own_frames()
        found = describe(stack, "python")
        (checked if found == expected else wrong).append((found, expected))


class Hooks:
    def __init__(self):
        check()

    def __call__(self, depth):
        return self(depth - 1) if depth else check()

    def __getitem__(self, _):
        check()

    @property
    def value(self):
        check()

    def __del__(self):
        check()


def generator():
    try:
        yield check()
    except KeyError:
        yield check()
    finally:
        check()


def delegate():
    yield from generator()


async def task(depth):
    await asyncio.sleep(0)
    return await task(depth - 1) if depth else check()


@contextlib.contextmanager
def managed():
    check()
    yield
    check()


def calls():
    hooks = Hooks()
    hooks(3), hooks[0], hooks.value
    del hooks
    running = delegate()
    next(running)
    running.throw(KeyError())
    running.close()
    with managed():
        [check() for _ in range(2)]
    sorted([1], key=lambda _: check())
    ctypes.CFUNCTYPE(None)(check)()


def reused_code_objects():
    """Each is freed before the next is made, and differs in only its name, file or lines."""
    addresses = set()
    for turn in range(900):
        name, file, gap = [(turn, 0, 0), (0, turn, 0), (0, 0, turn)][turn % 3]
        source = f"def f{name:03}():\n" + "\n" * gap + "    check()\n"
        names = {"check": check}
        exec(compile(source, f"generated{file:03}.py", "exec"), names)
        addresses.add(id(names[f"f{name:03}"].__code__))
        names[f"f{name:03}"]()
        names.clear()
        if turn % 100 == 0:
            gc.collect()
    return 900 - len(addresses)


def line_tables():
    """Long lines, long jumps and steps backwards need every form of entry."""
    chance = random.Random(1)
    pieces = [
        "check()",
        "x = [" + "n, " * 300 + "check()]",
        "x = (n,\n" + "\n" * 200 + "check(),\nn)",
        "max(\n1,\n" + "\n" * 150 + "n, key=lambda _: check() or 0)",
        "for i in range(2): check()",
        "try: 1 / n\n except ZeroDivisionError: check()",
        "\n" * 300,
    ]
    for _ in range(20):
        body = "".join(f" {chance.choice(pieces)}\n" for _ in range(12))
        exec(f"def f(n):\n{body} pass\nf(0)", {"check": check})


def odd_names():
    class Text(str):
        pass

    for name, file in [
        ("é", "naïve.py"),
        ("模型", "训练/模型.py"),
        ("f", "🔥.py"),
        ("f", "\udcff.py"),
    ]:
        exec(compile(f"def {name}(): check()\n{name}()", file, "exec"), {"check": check})
    if hasattr(check.__code__, "replace"):
        exec(
            compile("check()", "x", "exec").replace(co_filename=Text("sub.py")),
            {"check": check},
        )


def traced():
    def tracer(*_):
        return tracer

    sys.settrace(tracer)
    calls()
    sys.settrace(None)


def true_order():
    """qsort calls `inner`, so it stands between that and this function."""
    stacks = []

    def inner(*_):
        stacks.append(middle())
        return 0

    def middle():
        return capture()

    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(inner)
    ctypes.CDLL(None).qsort_r((ctypes.c_int * 2)(), 2, 4, compare, None)
    frames = describe(stacks[0], "python", "native")
    names = [frame[1].decode().replace("qsort_r", "qsort") for frame in frames]
    wanted = [
        "ffi_call",
        "middle",
        "inner",
        "qsort",
        "ffi_call",
        "true_order",
        "<module>",
    ]
    found = [name for name in names if name in wanted]
    assert [name for i, name in enumerate(found) if found[i - 1] != name] == wanted, names
    for entry in ("inner", "<module>"):
        assert names[names.index(entry) + 1].startswith("_PyEval_EvalFrameDefault"), names
    assert names.index("<module>") < names.index("__libc_start_main"), names


def deep(depth):
    return deep(depth - 1) if depth else (capture(), own_frames())


def cut_stacks():
    assert not describe(0, "note")
    sys.setrecursionlimit(3000)
    stack, expected = deep(900)
    assert describe(stack, "python") == expected
    stack, expected = deep(1200)
    assert describe(stack, "python") == expected[:1000]
    assert any(b"1000 Python frames" in note[1] for note in describe(0, "note"))


start()
assert library.probe_is_fast()
# Enough turns for the interpreter to specialise the calls.
for _ in range(40):
    calls()
asyncio.run(task(3))
threads = [threading.Thread(target=lambda: [calls() for _ in range(5)]) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
reused = reused_code_objects()
line_tables()
odd_names()
traced()
assert not wrong, (len(wrong), wrong[0])
true_order()
cut_stacks()
assert describe(0, "version")[0][1].decode() == platform.python_version()
assert not library.probe_python_is_finalizing()
print(len(checked), reused)

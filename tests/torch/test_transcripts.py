"""Types the manual's commands into the shell of `make tutorial`, and compares what they print.

A block that is marked `console` is checked. Its lines that start with "$ " are typed, and `...`
stands for output that is left out. A block with no command is an excerpt of the last one's output.
"""

import functools
import json
import re

import pytest
from harness import BUILD, CACHE, ROOT, TORCH_VERSION, reader
from harness.manual import CODE_BLOCK, PAGES, keys_not_in_reference

END = "-- end of output --"
# These differ from run to run: pids, dates, times, rates, and the name of this machine.
CHANGING = re.compile(
    r"pid ?\d+|Process \d+ on \S+|\d{8}T[\d.]+|\d{4}-\d\d-\d\d [\d:]+|[\d.]+ (?:ms|s|min)\b"
    r"|[\d.]+ \w+ (?:a second|a minute|an hour)"
)


def transcript(page):
    """Each command of a page, with the pieces of its output that the page quotes."""
    quotes = []
    for language, body in CODE_BLOCK.findall(page.read_text()):
        if language == "console":
            excerpt, *parts = re.split(r"^\$ (.*)\n", body, flags=re.MULTILINE)
            if excerpt:
                quotes[-1][1].append(f"...\n{excerpt}...\n")
            quotes += [(command, [text]) for command, text in zip(parts[::2], parts[1::2])]
    return quotes


def steady(text):
    return " ".join(CHANGING.sub("?", " ".join(text.split())).split())


def is_quoted(quote, output):
    pieces = map(steady, re.split(r"^\.\.\.$", quote, flags=re.MULTILINE))
    return re.fullmatch(".*".join(map(re.escape, pieces)), steady(output))


@pytest.fixture(scope="module")
def shell(new_gpu):
    """Runs some commands in a new shell, once. Returns its folder and what each printed."""

    @functools.cache
    def play(commands):
        gpu = new_gpu(torch=True)
        (gpu.folder / "examples").symlink_to(ROOT / "examples")
        settings = {"BUILD": BUILD, "CACHE": CACHE, "TORCH_VERSION": TORCH_VERSION}
        run = gpu.start(
            "make",
            *["-s", "-C", ROOT, "-o", "all", "-o", "sim", "tutorial", f"TUTORIAL_DIR={gpu.folder}"],
            *[f"{name}={value}" for name, value in settings.items()],
            traced=False,
            env={"CUMEMTRACE_DIR": None, "COLUMNS": 100, "PYTHONDONTWRITEBYTECODE": 1},
            timeout=180 * len(commands),
        )
        run.send("exec 2>&1")
        for command in commands:
            run.send(f"{command}\necho '{END}'")
        return gpu.folder, run.wait().stdout.split(f"{END}\n")[:-1]

    return play


def played(shell, page):
    return shell(tuple(command for command, _ in transcript(page)))


@pytest.mark.parametrize("page", list(filter(transcript, PAGES)), ids=lambda page: page.name)
def test_a_page_quotes_what_its_commands_print(shell, page):
    _, outputs = played(shell, page)
    outdated = [
        f"{page.name} says:\n{quote}\nbut `{command}` prints:\n{output}"
        for (command, quotes), output in zip(transcript(page), outputs, strict=True)
        for quote in quotes
        if not is_quoted(quote, output)
    ]

    assert not outdated, "\n".join(outdated)


def test_the_reference_has_the_json_keys_that_only_pytorch_gives(shell):
    folder, _ = played(shell, ROOT / "README.md")
    dumps = folder / "cumemtrace-dumps"

    report, leaks = (json.loads(reader(c, "--json", dumps).stdout) for c in ("report", "leaks"))

    assert report["processes"][0]["keepers"] and leaks["leaks"]
    assert keys_not_in_reference([report, leaks]) == set()

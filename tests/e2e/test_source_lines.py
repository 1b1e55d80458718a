"""Files, lines and inlined calls for native frames, from wherever the right binary is."""

import http.server
import json
import os
import re
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import Record, reader, wait_until

CLOCK_REALTIME_COARSE = 5
SOURCE = Path(__file__).parent / "programs/source_lines.cc"
LINES = {
    match[1]: number
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (match := re.search(r"/\* line: (\w+) \*/", line))
}


def build(gpu, path, *flags, version=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = ["-Wl,--build-id", f"-DVERSION={version}", *flags]
    shutil.copy(gpu.compile(SOURCE, flags=flags), path)
    # Without a build ID it must be older than its process, by a clock that moves in ticks.
    changed_ns = path.stat().st_ctime_ns
    wait_until(lambda: time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > changed_ns + 20_000_000)
    return path


def split_debug_file(program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, debug_file], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug_file}", program], check=True)


def build_id(program):
    notes = subprocess.run(["readelf", "-n", program], capture_output=True, text=True, check=True)
    return re.search(r"Build ID: (\w+)", notes.stdout)[1]


def process_of(run, *options, **settings):
    done = reader("report", "--json", *options, run.dump_dir, **settings)
    return json.loads(done.stdout, object_hook=Record).processes[0]


def lines_of(process):
    """The owner's frames in the program, by the last part of each function's name."""
    return [
        (re.search(r"(\w+)(\(|$)", frame.function)[1], frame.line)
        for frame in process.owners[0].stack
        if frame.file == str(SOURCE)
    ]


EXPECTED = list(LINES.items())


@pytest.mark.parametrize(
    "flags",
    [[], ["-O2"], ["-O2", "-gdwarf-4", "-gz"], ["-no-pie"], ["-Wl,--build-id=none"]],
)
def test_an_inlined_call_has_a_frame_and_is_the_site(gpu, tmp_path, flags):
    run = gpu.trace(build(gpu, tmp_path / "solver", *flags))
    process = process_of(run)

    assert lines_of(process) == EXPECTED
    assert process.owners[0].site.line == LINES["take"]
    assert f"source_lines.cc:{LINES['take']}" in reader("report", run.dump_dir).stdout
    assert lines_of(process_of(run, "--symbols=none")) == []


def test_a_binary_with_no_table_of_addresses_is_read_too(gpu, tmp_path):
    """clang writes no .debug_aranges."""
    program = build(gpu, tmp_path / "solver", "-O2")
    subprocess.run(["objcopy", "--remove-section=.debug_aranges", program], check=True)

    assert lines_of(process_of(gpu.trace(program))) == EXPECTED


@pytest.mark.parametrize("place", ["solver.debug", ".debug/solver.debug"])
def test_a_debug_file_is_found_by_its_link(gpu, tmp_path, place):
    program = build(gpu, tmp_path / "solver")
    split_debug_file(program, tmp_path / place)

    assert lines_of(process_of(gpu.trace(program))) == EXPECTED


def test_a_debug_file_is_found_by_build_id_without_its_binary(gpu, tmp_path):
    program = build(gpu, tmp_path / "solver")
    identity = build_id(program)
    split_debug_file(program, tmp_path / f"store/.build-id/{identity[:2]}/{identity[2:]}.debug")
    run = gpu.trace(program)
    program.unlink()

    assert lines_of(process_of(run, "--binaries", tmp_path / "store")) == EXPECTED


@pytest.mark.parametrize("place", ["solver", "bin/solver"])
def test_a_binary_that_has_moved_is_found_on_the_search_path(gpu, tmp_path, place):
    program = build(gpu, tmp_path / "old/bin/solver")
    run = gpu.trace(program)
    (tmp_path / "new 位置/bin").mkdir(parents=True)
    program.rename(tmp_path / "new 位置" / place)
    build(gpu, tmp_path / "decoy/solver", version=2)
    alone = process_of(run)

    assert lines_of(alone) == []
    assert "prepare" in alone.owners[0].site.function
    assert any("not on this machine" in note for note in alone.notes)
    assert lines_of(process_of(run, f"--binaries={tmp_path}/decoy:{tmp_path}/new 位置")) == EXPECTED


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_a_rebuilt_binary_is_never_used(gpu, tmp_path, flags):
    run = gpu.trace(build(gpu, tmp_path / "solver", *flags))
    build(gpu, tmp_path / "solver", *flags, version=2)
    process = process_of(run, f"--binaries={tmp_path}")

    assert lines_of(process) == []
    assert any("build ID" in note for note in process.notes)


def test_a_debug_file_of_another_build_is_never_used(gpu, tmp_path):
    program = build(gpu, tmp_path / "solver")
    split_debug_file(program, tmp_path / "solver.debug")
    split_debug_file(build(gpu, tmp_path / "other", version=2), tmp_path / "solver.debug")

    assert lines_of(process_of(gpu.trace(program))) == []


@pytest.mark.parametrize(
    "replace",
    [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero"), Path.touch],
    ids=["fifo", "directory", "device", "empty"],
)
def test_whatever_lies_at_a_binarys_path_does_not_stop_the_report(gpu, tmp_path, replace):
    program = build(gpu, tmp_path / "solver")
    run = gpu.trace(program)
    program.unlink()
    replace(program)

    assert process_of(run, timeout=60).owners[0].bytes == 64 << 20


def test_debuginfod_is_asked_only_on_request(gpu, tmp_path):
    program = build(gpu, tmp_path / "solver")
    wanted = f"/buildid/{build_id(program)}/debuginfo"
    split_debug_file(program, tmp_path / f"server{wanted}")
    run = gpu.trace(program)
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path / "server")

        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        env = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
        }
        unasked = lines_of(process_of(run, env=env)), list(requests)
        asked = lines_of(process_of(run, "--debuginfod", env=env))
        server.shutdown()

    assert unasked == ([], [])
    assert asked == EXPECTED
    assert requests == [wanted]
    assert any("DEBUGINFOD_URLS" in note for note in process_of(run, "--debuginfod", env={}).notes)

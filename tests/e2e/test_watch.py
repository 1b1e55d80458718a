"""`cumemtrace watch`, piped and on a terminal."""

import contextlib
import fcntl
import os
import select
import signal
import struct
import subprocess
import termios

import pytest
from harness import READER, reader, wait_until

WATCH = [READER, "watch", "--interval", "50ms"]
HOME, LEAVE = "\033[H", "\033[?1049l"


class Output:
    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.bytes = b""

    def wait_for(self, text, count=1):
        def has_come():
            if select.select([self.descriptor], [], [], 0)[0]:
                self.bytes += os.read(self.descriptor, 65536)
            return self.bytes.count(text.encode()) >= count

        wait_until(has_come, repr(text))
        return self.bytes.decode()


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def start_ranks(gpu, count):
    env = {
        "CUMEMTRACE_INTERVAL": "100ms",
        "CUMEMTRACE_DIR": gpu.folder / "job",
        "WORLD_SIZE": count,
    }
    runs = [gpu.start("steered", env={**env, "RANK": rank}) for rank in range(count)]
    wait_until(lambda: len(runs[0].dumps) == count)
    return runs


def test_a_pipe_gets_plain_text_as_the_job_goes_until_it_is_over(gpu):
    runs = start_ranks(gpu, 2)
    with running([*WATCH, runs[0].dump_dir], stdout=subprocess.PIPE) as watch:
        output = Output(watch.stdout.fileno())
        output.wait_for("running", 2)
        runs[1].send("take 700")
        output.wait_for("701 MiB")
        runs[0].wait()
        runs[1].kill()
        text = output.wait_for("vanished")

        assert watch.wait(timeout=60) == 0
    assert "\033" not in text
    for words in ("GPU 0", "702 MiB", "rank 1", "(take)", str(runs[0].pid)):
        assert words in text


def test_growth_is_shown(gpu):
    run = gpu.trace(gpu.compile("growth", link=["c10", "cudart", "cuda"]), 7200, "exit", "pile")

    assert "(pile) gains " in reader("watch", "--once", run.dump_dir).stdout


def test_it_ends_when_its_reader_does(tmp_path):
    with running([*WATCH, tmp_path], stdout=subprocess.PIPE) as watch:
        Output(watch.stdout.fileno()).wait_for("Waiting")
        watch.stdout.close()

        assert watch.wait(timeout=60) == 0


def test_a_pipe_does_not_wait_for_a_directory_that_is_not_there(tmp_path):
    done = reader("watch", tmp_path / "absent", check=False)

    assert (done.returncode, done.stdout) == (1, "")
    assert "absent" in done.stderr


@pytest.mark.parametrize("ending", ["q", "SIGTERM"])
def test_a_terminal_is_redrawn_in_place_and_left_as_it_was(gpu, ending):
    runs = start_ranks(gpu, 8)
    master, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    modes, output = termios.tcgetattr(terminal), Output(master)
    with running(
        ["setsid", "--ctty", *WATCH, runs[0].dump_dir],
        stdin=terminal,
        stdout=terminal,
        env={"TERM": "xterm", "NO_COLOR": "1"},
    ) as watch:
        picture = output.wait_for(HOME, 3).split(HOME)[1].removesuffix("\033[J")
        lines = picture.replace("\033[K", "").splitlines()
        assert termios.tcgetattr(terminal) != modes
        if ending == "q":
            os.write(master, b"q")
        else:
            watch.send_signal(signal.SIGTERM)
        output.wait_for(LEAVE)

        assert watch.wait(timeout=60) == 0
    assert termios.tcgetattr(terminal) == modes
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert "Processes (3 of 8)" in lines
    assert "(take)" in lines[-1]
    os.close(master)
    os.close(terminal)

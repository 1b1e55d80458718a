"""The reader calls things what they are."""

import json
import re

from harness import ROOT, GiB, MiB, reader


def test_a_refusal_that_the_allocator_got_over_is_not_the_programs_failure(gpu):
    program = gpu.configure(devices=[GiB]).compile("tensors", link=["c10", "cudart", "cuda"])
    run = gpu.trace(program, "retry")
    text = " ".join(reader("report", run.dump_dir).stdout.split())

    assert (run.report.process.recovered_failures, run.report.process.retried_failures) == (1, 1)
    assert "Its allocator got over 1 refusal by itself" in text
    assert "recovered from" not in text


def test_no_output_speaks_of_pytorch_for_a_pool_of_the_programs_own(gpu):
    program = gpu.compile(ROOT / "examples/pool.c", flags=[f"-I{ROOT}/interpose"])
    dumps = gpu.trace(program, status=1).dump_dir
    commands = [["report"], ["report", "--peak"], ["leaks"], ["watch", "--once"], ["diff", dumps]]
    commands += [["export", "-o", "-", "-f", form] for form in ("csv", "folded", "perfetto")]

    for command in commands:
        text = reader(*command, dumps).stdout.replace(str(dumps), "")
        assert text and not re.search("tensor|torch", text, re.IGNORECASE), text
    assert 'Map of GPU 0, the pool "scratch"' in reader("report", dumps).stdout


def test_the_map_draws_the_drivers_pages_under_small_blocks(gpu):
    dumps = gpu.trace(gpu.configure(devices=[GiB]).compile("sparse_pages")).dump_dir
    text = reader("report", "--top", "0", dumps).stdout

    assert "112 MiB of its 128 MiB is idle, in 64 regions" in " ".join(text.split())
    assert len(re.findall(r"^ +2\.00 MiB +1\.75 MiB +A+a?\.+$", text, re.MULTILINE)) == 64


def test_the_json_has_the_drivers_pages_under_small_blocks(gpu):
    dumps = gpu.trace(gpu.configure(devices=[GiB]).compile("sparse_pages")).dump_dir

    [process] = json.loads(reader("report", "--json", dumps).stdout)["processes"]

    pages = process["devices"][0]["driver_pages"]
    assert (pages["region_bytes"], pages["idle_bytes"]) == (128 * MiB, 112 * MiB)
    assert pages["largest_hole_bytes"] == 2 * MiB * 7 // 8
    assert [(pin["count"], pin["bytes"]) for pin in pages["pins"]] == [(64, 16 * MiB)]

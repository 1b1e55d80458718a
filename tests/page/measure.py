"""Times the page for a million blocks and for a thousand ranks. docs/sharing.md has the results."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

from harness import reader
from harness.invented import invent_dumps
from playwright.sync_api import Browser, sync_playwright

# From a key on the map until the frame that shows its effect has been drawn.
PRESS = """async (key) => {
    const start = performance.now();
    document.getElementById("map-canvas").dispatchEvent(new KeyboardEvent("keydown", { key }));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def measure(browser: Browser, folder: Path, ranks: int, crumbs: int) -> None:
    dumps = invent_dumps(folder / str(ranks), ranks, crumbs).folder
    path = folder / f"{ranks}.html"
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    start = time.monotonic()
    reader("report", "--html", path, dumps)
    written = time.monotonic()
    page.goto(path.as_uri())
    page.wait_for_selector("body.ready")
    opened = time.monotonic()
    select = statistics.median(page.evaluate(PRESS, "ArrowRight") for _ in range(20))
    zoom = statistics.median(page.evaluate(PRESS, key) for key in "+-" * 10)
    print(
        f"{ranks} x {crumbs} blocks: {path.stat().st_size / 2**20:.1f} MiB, "
        f"written in {written - start:.1f} s, opens in {opened - written:.1f} s, "
        f"selects in {select:.0f} ms, zooms in {zoom:.0f} ms"
    )
    page.close()


if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for shape in ((1, 2000), (1, 1_000_000), (1024, 2000)):
            measure(chromium, Path(scratch), *shape)

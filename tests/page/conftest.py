"""Opens reports in the system's Chromium. Any console message or request fails the test."""

import shutil

import pytest
from harness import reader
from playwright.sync_api import expect, sync_playwright

# Generous, because it only ends a hang, and a busy machine is slow.
TIMEOUT_MS = 60_000


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "no chromium: `make deps-ci` installs it"
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Writes the page for some dumps, and opens it, alone in its folder and offline."""
    contexts, faults = [], []

    def open_page(*arguments, width=1400, edit=None, ready="body.ready", **options):
        path = tmp_path / f"page-{len(contexts)}" / "report.html"
        path.parent.mkdir()
        assert reader("report", "--html", path, *arguments).stdout == ""
        if edit:
            path.write_text(edit(path.read_text()))
        viewport = {"width": width, "height": 900}
        contexts.append(browser.new_context(offline=True, viewport=viewport, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.on("console", lambda message: faults.append(f"console: {message.text}"))
        page.on("pageerror", lambda error: faults.append(f"error: {error.stack}"))
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
        page.goto(path.as_uri())
        page.wait_for_selector(f"{ready}, #trouble:visible")
        page.file, page.faults = path, faults
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults

import os
import re
import shutil
from contextlib import ExitStack

import pytest
from helpers import missing
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
QUIET += ["--disable-gpu", "--disable-software-rasterizer"]  # emulating a graphics card is slow


@pytest.fixture(scope="module")
def browser():
    """For one file only, since Playwright's event loop would keep any later test from running its own."""
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a link. The test fails if the page has a script error or asks any other host for anything."""
    faults = []

    def open_page(link, **options):
        context = browser.new_context(
            viewport={"width": 1366, "height": 768}, permissions=["clipboard-read", "clipboard-write"], **options
        )
        stack.callback(context.close)
        page, own = context.new_page(), re.match(r"http://[^/]+", link)[0]
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda r: (r.url.startswith((own, "data:", "blob:")) and not r.url.endswith("/x")) or faults.append(r.url),
        )
        page.goto(link)
        return page

    with ExitStack() as stack:
        yield open_page
    assert faults == []

"""Takes the README's screenshot of a running app with an empty workspace: `python assets/screenshot.py LINK`."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1600, "height": 800})
    page.goto(sys.argv[1])
    page.get_by_text("Load the sample data").click()
    page.locator("td.bad").first.wait_for()
    page.wait_for_timeout(2000)
    page.locator('td[data-row="11"][data-column="-1"]').hover()
    page.wait_for_timeout(500)
    page.screenshot(path=Path(__file__).with_suffix(".png"))

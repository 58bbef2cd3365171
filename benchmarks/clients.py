"""How long the app takes to turn a page, alone and while 20 clients run checks over HTTP without a pause."""

import re
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

from app import paints, press
from calling import Api
from playwright.sync_api import expect, sync_playwright

import workbench as wb
from workbench.workspace.samples import load_samples


def measure(page, link, key):
    page.goto(f"{link}&table=samples.orders")
    expect(page.locator("td.bad").first).to_be_visible(timeout=60_000)
    turns, stop = [lambda: press(page, "Next page"), lambda: press(page, "Previous page")] * 5, threading.Event()
    paints(page, "a page, alone", turns)

    def client(_):
        api, done = Api(link, key), 0
        while not stop.is_set():
            done += api.check("samples.orders")["status"] == "finished"
        return done

    with ThreadPoolExecutor(20) as pool:
        done = pool.map(client, range(20))
        try:
            page.wait_for_timeout(3_000)
            paints(page, "a page, beside 20 clients", turns)
        finally:
            stop.set()
        print(f"{sum(done)} checks finished meanwhile")


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        load_samples(home := wb.Workspace(folder))
        command = [sys.executable, "-m", "workbench", "serve", "--no-browser", "--port", "0", "--workspace", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                measure(page, link, home.team.keys.create("clients"))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()

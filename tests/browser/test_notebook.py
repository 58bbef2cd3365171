"""The app and the static displays in a real JupyterLab, and the components in a dashboard."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import nbformat
import pytest
from clicking import add_rule, cell, press
from helpers import slow
from playwright.sync_api import expect

FRAME = "import pandas as pd, workbench as wb\norders = pd.DataFrame({'id': [1, 2, 3], 'qty': [4, -2, 6]})\n"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def wait_for(url):
    for _ in range(300):
        with suppress(OSError):
            return urllib.request.urlopen(url, timeout=30).close()
        time.sleep(0.2)
    raise AssertionError(f"{url} never answered")


@pytest.fixture
def lab(tmp_path, browser):
    """Opens a notebook of these cells. The test fails if the page asks any other machine for anything."""
    running, outside = [], []

    def start(*cells, base="/", **environment):
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, "test.ipynb")
        folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "DATA", "RUNTIME")}
        settings = tmp_path / "CONFIG/lab/user-settings/@jupyterlab"
        for plugin, content in (
            ("notebook-extension/tracker", {"windowingMode": "none"}),
            ("apputils-extension/notification", {"fetchNews": "false", "checkForUpdates": False}),
        ):
            (path := settings / f"{plugin}.jupyterlab-settings").parent.mkdir(parents=True)
            path.write_text(json.dumps(content))
        options = [
            "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={(port := free_port())}",
            f"--ServerApp.base_url={base}",
            "--IdentityProvider.token=secret", "--LabApp.expose_app_in_browser=True", "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--LabApp.extension_manager=readonly",
        ]  # fmt: skip
        with (tmp_path / "lab.log").open("w") as log:
            env = os.environ | folders | {"IPYTHONDIR": str(tmp_path / "ipython")} | environment
            running.append(subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], env=env, stderr=log))
        wait_for(f"http://127.0.0.1:{port}{base}api")
        page = browser.new_page(viewport={"width": 1500, "height": 1100})
        running.append(page)
        page.set_default_timeout(40_000)
        page.on(
            "request", lambda r: re.match(r"http://(localhost|127.0.0.1):|data:|blob:", r.url) or outside.append(r.url)
        )
        # Not 127.0.0.1, so that the frame is on another site, as it is for most people.
        page.goto(f"http://localhost:{port}{base}lab/tree/test.ipynb?token=secret")
        page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'")
        return page

    yield start
    server, *pages = running
    for page in pages:
        page.close()
    server.terminate()
    server.wait()
    assert outside == []


def run_next_cell(page):
    page.evaluate("jupyterapp.commands.execute('notebook:run-cell-and-select-next').then(() => null)")


def output(page, number):
    return page.locator(".jp-CodeCell").nth(number).locator(".jp-OutputArea")


@slow
def test_a_rule_is_added_by_clicking_and_its_result_is_read_in_the_next_cell(lab):
    page = lab(
        FRAME + "app = wb.app(orders, height=600)\napp",
        "print([rule.expression for rule in app.rules], app.result.failed_rows)\napp.result",
        "app.add_rules([{'kind': 'unique', 'columns': ['id']}])\napp.result.raise_for('error')",
        "display(wb.profile(orders), wb.suggest(orders))",
    )
    run_next_cell(page)
    frame = page.frame_locator('iframe[title="workbench"]')
    expect(frame.get_by_role("heading", name="data.orders")).to_be_visible()
    add_rule(frame, "Quantity is positive", "Validity", "qty > 0")
    cell(frame, 1, 1).hover()
    expect(frame.locator(".card")).to_contain_text("Quantity is positive")

    page.locator(".jp-CodeCell").nth(1).locator(".jp-InputPrompt").click()
    run_next_cell(page)
    expect(output(page, 1)).to_contain_text("['qty > 0'] 1")
    run_next_cell(page)
    expect(output(page, 2)).to_contain_text("R1 (error): Quantity is positive. 1 row fails: row 2 ('-2').")
    expect(frame.locator('[data-rule="R2"]')).to_contain_text("id is unique")
    run_next_cell(page)
    expect(output(page, 3)).to_contain_text("suggested for")

    # Somebody else opens the saved notebook, and so it is not trusted.
    page.evaluate("jupyterapp.commands.execute('docmanager:save').then(() => null)")
    saved = Path("test.ipynb").read_text(encoding="utf-8")
    assert "iframe" in saved
    assert len(saved) < 30_000
    Path("theirs.ipynb").write_text(saved.replace("import pandas", "import  pandas"), encoding="utf-8")
    page.evaluate("jupyterapp.commands.execute('docmanager:open', {path: 'theirs.ipynb'}).then(() => null)")
    theirs = page.locator(".jp-NotebookPanel").nth(1)
    expect(theirs).to_contain_text("import  pandas")
    bad = theirs.locator("td", has_text="-2").first
    expect(bad).to_have_attribute("title", "R1 (Validity): Quantity is positive")
    expect(bad).to_have_css("background-color", "rgba(225, 60, 75, 0.25)")
    expect(theirs.locator("iframe")).to_have_count(0)


@slow
def test_the_app_goes_through_a_hubs_proxy(lab, home):
    page = lab(
        "import workbench as wb\nwb.Workspace('home').app()", base="/user/a/", JUPYTERHUB_SERVICE_PREFIX="/user/a/"
    )
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.on("websocket", lambda websocket: asked.append(websocket.url))
    run_next_cell(page)
    frame = page.frame_locator('iframe[title="workbench"]')
    press(frame, "sales.orders")
    expect(frame.locator('[data-rule="R1"]')).to_contain_text("2 failed")
    frame.get_by_role("tab", name="Overview").click()
    expect(frame.locator(".rule_ids canvas").first).to_be_visible()
    home.save_view(home.check("sales.orders"), "sales.checked")
    press(frame, "All workflows")
    press(frame, "Edit checked")
    expect(frame.locator(".react-flow__node")).to_have_count(3)
    assert [url for url in asked if not re.match(r"(http|ws)://localhost:\d+/user/a/|data:|blob:", url)] == []


@slow
def test_the_components_in_a_dashboard_of_ones_own(serve, visit):
    Path("dashboard.py").write_text(
        FRAME
        + """import panel as pn
editor = wb.RuleEditor(orders)
grid = wb.Grid(editor, height=330)
told = pn.bind(lambda r, rows: f"{r.failed_rows} bad, rows {rows}", editor.param.result, grid.param.selected)
limit = pn.widgets.IntInput(name="Limit", value=9)
checked = pn.bind(lambda most: wb.check(orders, [{"kind": "range", "column": "qty", "max": most}]), limit)
other = wb.Grid(checked, height=250, css_classes=["other"])
profiles = pn.Row(wb.ProfileView(grid), wb.ProfileView(orders.head(2), css_classes=["alone"]))
pn.Column(pn.Row(pn.Column(grid, pn.pane.Str(told), limit, other), editor), profiles).servable()
"""
    )
    serve(
        "panel",
        "serve",
        "dashboard.py",
        "--address",
        "127.0.0.1",
        "--port",
        str(port := free_port()),
        "--allow-websocket-origin",
        f"127.0.0.1:{port}",
    )
    wait_for(link := f"http://127.0.0.1:{port}/dashboard")
    page = visit(link)
    add_rule(page, "Quantity is positive", "Validity", "qty > 0")
    expect(cell(page, 1, 1)).to_have_class(re.compile("bad"))
    page.locator('[data-card="qty"] [data-figure="common:2"]').first.click()
    expect(page.get_by_text("1 bad, rows [3]")).to_be_visible()
    page.get_by_label("Limit").fill("3")
    page.keyboard.press("Enter")
    expect(page.locator(".other td.bad")).to_have_count(2)
    page.locator('.alone [data-figure="common:0"]').first.click()
    expect(page.locator(".alone .range")).to_contain_text("1 row (of 2)")

"""What a notebook's user gets, apart from the page itself."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request

import nbclient
import nbformat
import pandas as pd
import pytest
from helpers import ROOT, rule

import workbench as wb
from workbench.server import notebook, peers


@pytest.fixture(autouse=True)
def servers():
    notebook._session.cache_clear()
    yield
    notebook.stop_servers()


def status(url):
    try:
        with urllib.request.urlopen(url) as answer:
            return answer.status
    except urllib.error.HTTPError as error:
        return error.code


def test_running_the_cell_again_keeps_the_rules_and_another_variable_is_another_table():
    orders = pd.DataFrame({"n": [1, -1]})
    wb.app(orders, [rule("n > 0")]).add_rules([rule("n < 5")])
    orders = pd.DataFrame({"n": [7]})
    again, returns = wb.app(orders, [rule("n > 0")]), orders.copy()
    assert (again.name, [r.expression for r in again.rules], again.result.failed_rows) == (
        "data.orders",
        ["n > 0", "n < 5"],
        1,
    )
    assert wb.app(returns).rules == []
    assert [r.expression for r in wb.app(orders, [rule("n > 1")]).rules] == ["n < 5", "n > 1"]
    first, second = wb.app(orders.head(0)), wb.app(orders.head(1))
    assert (first.table.rows, second.table.rows) == (0, 1)


def test_the_server_needs_the_secret_path(home):
    url = home.app().url
    root = "/".join(url.split("/")[:3])
    assert (status(url), status(f"{root}/"), status(f"{root}/guess/")) == (200, 404, 404)
    assert url.split("/")[3] not in " ".join(next(iter(notebook._servers.values()))[0].args)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_refused_even_with_the_saved_address(home):
    _, _, host, path = home.app().url.split("/", 3)
    ask = f"exec 3<>/dev/tcp/{host.replace(':', '/')}; "
    ask += f'printf "GET /%s HTTP/1.0\\r\\nHost: {host}\\r\\n\\r\\n" "$0" >&3; head -1 <&3'
    answers = [
        subprocess.run(["bash", "-c", ask, path], user=user, cwd="/", capture_output=True).stdout.split()[1]
        for user in (0, 65534)
    ]
    assert answers == [b"200", b"403"]


@pytest.mark.parametrize("is_own", [peers.by_processes, *[peers.by_socket_table] * (sys.platform == "linux")])
def test_a_connection_is_traced_to_its_user(is_own):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(ours := server.getsockname()) as client,
    ):
        assert is_own(client.getsockname(), ours)
        assert not is_own(("127.0.0.1", 1), ours)


def test_the_server_ends_when_its_kernel_is_killed(home):
    code = "import workbench as wb; print(wb.Workspace('home').app().url, flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as kernel:
        url = kernel.stdout.readline().strip()
        assert status(url) == 200
        kernel.kill()
    with pytest.raises(OSError, match=r"refused|reset|closed"):
        for _ in range(100):
            time.sleep(0.1)
            status(url)


def test_raise_for(table):
    result = wb.check(data := table("n\n1\n-2\n"), [rule("n > 0", severity="warning"), {"kind": "row_count", "min": 3}])
    assert result.raise_for("fatal") is result
    with pytest.raises(wb.QualityError) as raised:
        result.raise_for("error")
    assert str(raised.value).splitlines()[1:] == ["- R2 (error): The number of rows is at least 3. Found 2."]
    with pytest.raises(AssertionError, match=r"1 row fails: row 2 \('-2'\)"):
        result.raise_for("warning")
    for unchecked, message in (([rule("m > 0")], "did not run.*no column m"), ([], "nothing was checked")):
        with pytest.raises(wb.QualityError, match=message):
            wb.check(data, unchecked).raise_for("fatal")
    with pytest.raises(wb.RuleError, match="warning, error or fatal"):
        result.raise_for("bad")


def test_displays_are_small_and_keep_text_as_text():
    data = wb.read(pd.DataFrame({f"<i>{n}": ['"><script>x</script>', "b"] * 2_000 for n in range(60)}))
    result = wb.check(data, [rule("`<i>59` = 'b'", description='"><b>')])
    for shown in (result, wb.profile(data), wb.suggest(data)):
        html = shown._repr_html_()
        assert len(html) < 40_000
        assert not any(part in html for part in ("<script", "<i>", '"><b>x', "<style"))
    assert 'title="R1 (Validity): &quot;&gt;&lt;b&gt;"' in result._repr_html_()
    assert "10 of the 2,000 failing rows, and 20 of the 60 columns" in result._repr_html_()


def test_the_tutorial_runs(tmp_path, monkeypatch):
    for folder in ("apps", "sample_data"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))  # noqa: PTH120
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    ran = nbclient.execute(nbformat.read("apps/tutorial.ipynb", 4), cwd="apps")
    assert "data.orders, error: " in ran.cells[-2].outputs[0].text
    assert len(nbformat.writes(ran)) < 150_000

"""With no login, only this machine's user gets in."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

import pytest
from bokeh.util.token import generate_jwt_token, generate_session_id
from clicking import press
from helpers import ROOT
from playwright.sync_api import expect
from serving import SERVE
from tornado.httpclient import HTTPClientError
from tornado.websocket import websocket_connect

from workbench.server.page import is_local


def status(url):
    try:
        with urlopen(url) as reply:
            return reply.status
    except HTTPError as error:
        return error.code


def test_workbench_serve_lets_in_only_the_token(serve):
    link = serve(*SERVE)
    address = link.partition("/?")[0]
    assert address.startswith("http://127.0.0.1:")
    assert status(link) == 200
    assert [
        status(address + path) for path in ("/", "/?token=wrong", "/?token=", "/autoload.js?bokeh-autoload-element=1")
    ] == [403] * 4

    async def first_message():
        token = generate_jwt_token(generate_session_id())
        try:
            connection = await websocket_connect(address.replace("http", "ws") + "/ws", subprotocols=["bokeh", token])
        except HTTPClientError:
            return None
        return await connection.read_message()

    with ThreadPoolExecutor(1) as pool:  # Playwright has this thread's event loop
        assert pool.submit(asyncio.run, first_message()).result() is None


def test_panel_serve_runs_the_app_and_turns_others_away(serve, visit):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve("panel", "serve", ROOT / "apps" / "data_quality.py", "--address", "127.0.0.1", "--port", str(port))
    link = f"http://localhost:{port}/data_quality"
    for _ in range(200):
        try:
            status(link)
            break
        except URLError:
            time.sleep(0.1)
    page = visit(link)
    press(page, "Load the sample data")
    expect(page.locator("td.bad").first).to_be_visible()
    stranger = visit(link, extra_http_headers={"X-Forwarded-For": "203.0.113.9"})
    expect(stranger.get_by_text("opens only on the machine that runs it")).to_be_visible()


@pytest.mark.parametrize(
    ("peer", "host", "local"),
    [
        ("127.0.0.1", "localhost:5006", True),
        ("::1", "[::1]:5006", True),
        ("::ffff:127.0.0.1", "127.0.0.1", True),
        ("203.0.113.9", "localhost:5006", False),
        ("127.0.0.1", "rebound.example:5006", False),
    ],
)
def test_who_counts_as_local(peer, host, local):
    assert is_local(SimpleNamespace(remote_ip=peer, host=host, headers={})) is local

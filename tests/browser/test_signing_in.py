"""A team's server: logins, keys, and what a limited user sees on the page."""

import asyncio
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
import requests
from calling import PASSWORD, SECRETS, Api, team
from clicking import cell, choose, drop, press, write_sql
from helpers import slow
from playwright.sync_api import expect
from servers import free_port
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect


@pytest.fixture
def link(home, serve):
    team(home, PASSWORD)
    return serve()


def sign_in(page, name, password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")
    return page


def test_a_viewer_is_sent_nothing_that_is_masked(link, visit, home):
    home.check("hr.people")
    page, sent = visit(f"{link}?table=hr.people"), []
    page.on("websocket", lambda line: line.on("framereceived", lambda frame: sent.append(str(frame))))
    expect(sign_in(page, "viewer", "a wrong password").get_by_role("alert")).to_contain_text("wrong")
    sign_in(page, "viewer")
    expect(page.locator(".rule", has_text="listed")).to_contain_text("20 failed")
    cell(page, 0, 3).hover()
    expect(page.get_by_text("is no address").first).to_be_visible()
    expect(page.get_by_text("Your role sees only some of its rows")).to_be_attached()
    for name in ("New rule", "Add a table", "Team"):
        expect(page.get_by_role("button", name=name, exact=True)).to_have_count(0)
    page.get_by_role("tab", name="Profile").click()
    expect(page.get_by_text("north").locator("visible=true").first).to_be_visible()
    assert "Ada 1" in "".join(sent) and not SECRETS.search("".join(sent))
    press(page, "viewer (viewer)")
    page.get_by_role("menuitem", name="Sign out").click()
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    press(page, "Sign out")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    assert requests.get(link, cookies=cookies, allow_redirects=False).status_code == 302


@slow
def test_an_admin_sets_up_users_limits_and_keys(link, visit, home):
    page = sign_in(visit(link), "admin")
    press(page, "Team")
    press(page, "New user")
    page.get_by_role("textbox", name="Name").fill("newcomer")
    choose(page, "Role", "editor")
    page.get_by_label("Password, unless").fill(PASSWORD)
    press(page, "Save")
    expect(page.get_by_role("cell", name="newcomer", exact=True)).to_be_visible()
    press(page, "New limit")
    replaced = page.get_by_label("Only the rows where", exact=True).element_handle()
    choose(page, "Table", "sales.orders")
    replaced.wait_for_element_state("hidden")
    write_sql(page, "Only the rows where", "status = 'new'")
    expect(page.get_by_text("Columns shown as ***").first).to_be_visible()
    press(page, "Save")
    expect(page.get_by_role("cell", name="status = 'new'")).to_be_visible()
    assert len(home.as_user("viewer").table("sales.orders")) == 3

    press(page, "admin (admin)")
    page.get_by_role("menuitem", name="API keys…").click()
    page.get_by_label("What the new key is for").fill("Data Factory")
    press(page, "Make a key")
    expect(shown := page.get_by_text(re.compile("^wb_"))).to_be_visible()
    api = Api(link, shown.inner_text())
    api.check(jobBusinessKey="night 1")
    press(page, "Revoke Data Factory")
    expect(shown).to_have_count(0)
    assert api.send("GET", "/tables").status_code == 401
    press(page, "Close")
    press(page, "API jobs")
    expect(page.get_by_role("row", name=re.compile("night 1"))).to_contain_text(re.compile("finished", re.I))
    page.goto(f"{link}api/docs")  # `visit` fails if it asks any other host
    expect(page.get_by_text("/api/jobs/runchecks", exact=True)).to_be_visible()


@slow
def test_an_editor_uploads_and_owns_what_they_write(link, visit, home):
    page = sign_in(visit(f"{link}?table=sales.orders"), "editor")
    expect(cell(page, 0, 0)).to_be_visible()
    drop(page, "parts.csv", b"part,weight\nbolt,2\n")
    press(page.get_by_role("dialog"), "Import")
    expect(page.get_by_text("Imported files.")).to_be_visible()
    expect(cell(page, 0, 0)).to_have_text("bolt")


def test_strangers_and_other_sites_are_kept_out(link):
    for path in ("", "?table=hr.people", "autoload.js?bokeh-autoload-element=1", "api/docs", "api/tables"):
        assert requests.get(link + path, allow_redirects=False).status_code in (302, 401, 403)
    browser, form, elsewhere = requests.Session(), {"name": "admin", "password": PASSWORD}, "http://127.0.0.1:9"
    assert browser.post(f"{link}login", form, headers={"Origin": elsewhere}).status_code == 403
    page = browser.post(f"{link}login?next=//elsewhere.example/", form)
    assert (page.url, page.headers["X-Frame-Options"]) == (link, "DENY")
    assert browser.get(f"{link}api/tables").status_code == 401  # a cookie is no key
    token, cookie = re.search(r'"token":"([^"]+)"', page.text)[1], "=".join(*browser.cookies.items())

    async def gets_in(**headers):
        try:
            asked = HTTPRequest(f"ws{link[4:]}ws", headers=headers)
            line = await websocket_connect(asked, subprotocols=["bokeh", token])
        except HTTPClientError:
            return False
        return await line.read_message() is not None

    tries = ({"Cookie": cookie, "Origin": elsewhere}, {"Origin": link[:-1]}, {"Cookie": cookie, "Origin": link[:-1]})
    with ThreadPoolExecutor(1) as pool:  # Playwright may have this thread's event loop
        assert [pool.submit(asyncio.run, gets_in(**one)).result() for one in tries] == [False, False, True]
    codes = [requests.post(f"{link}login", form | {"password": "wrong"}).status_code for _ in range(6)]
    assert codes == [401] * 5 + [429]


def test_oauth_lets_in_those_who_are_listed(home, serve, browser, monkeypatch):
    vouched = []

    class Provider(BaseHTTPRequestHandler):
        def do_GET(self):
            asked = {key: value for key, (value,) in parse_qs(urlsplit(self.path).query).items()}
            self.send_response(302 if "redirect_uri" in asked else 200)
            if "redirect_uri" in asked:
                self.send_header(
                    "Location", f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}"
                )
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": "t", "email": vouched[-1]}).encode())

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *_):
            pass

    home.team.users.add("listed@example.com", "viewer")
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        urls = {
            f"{part}_URL": f"http://127.0.0.1:{provider.server_port}/{part}" for part in ("AUTHORIZE", "TOKEN", "USER")
        }
        for name, value in {"KEY": "client", "SECRET": "secret", "EXTRA_PARAMS": str(urls)}.items():
            monkeypatch.setenv(f"PANEL_OAUTH_{name}", value)
        link = serve("workbench", "serve", "--no-browser", "--port", str(free_port()), "--oauth-provider", "generic")
        for name, shown in (("listed", "listed@example.com (viewer)"), ("other", "is not among this workspace")):
            vouched.append(f"{name}@example.com")
            with browser.new_page() as page:
                page.goto(link)
                expect(page.get_by_text(shown)).to_be_visible()
        provider.shutdown()


@slow
def test_the_app_answers_while_twenty_clients_keep_the_queue_busy(home, serve, visit):
    link, key, stop = serve(), home.team.keys.create("pipelines"), threading.Event()

    def client(_):
        api, verdicts = Api(link, key), []
        while not verdicts or not stop.is_set():
            verdicts.append(api.check()["result"]["highest_severity"])
        return verdicts

    with ThreadPoolExecutor(20) as pool:
        verdicts = pool.map(client, range(20))
        try:
            page = visit(f"{link}&table=sales.orders")
            expect(cell(page, 2, 2)).to_have_text("several")
            page.get_by_role("tab", name="Profile").click()
            expect(page.get_by_text("shipped").locator("visible=true").first).to_be_visible()
        finally:
            stop.set()
        assert {verdict for own in verdicts for verdict in own} == {"error"}

"""Roles, row filters and masks, and the places that a signed-in user may reach."""

import asyncio
import io
import json
import zipfile
from functools import partial
from pathlib import Path

import pytest
from calling import PASSWORD, PEOPLE, SECRETS, Api, team
from flowing import flow
from helpers import rule, typed

import workbench as wb
from workbench.rules.browse import Browser, Selection
from workbench.ui.dialogs import Dialog
from workbench.ui.state import State
from workbench.ui.team import TeamPage
from workbench.workspace.monitoring import selection

SOURCE = "{name: people, kind: source, table: hr.people}"


@pytest.fixture
def users(home):
    return team(home)


def text_of(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as book:
            return "".join(book.read(part).decode() for part in book.namelist())
    return str(typed(wb.read(path))) if str(path).endswith(".parquet") else Path(path).read_text()


def outputs(user):
    """Everything that can be had of hr.people, by name. A refusal's words are an output too."""

    def saved(result, name):
        result.save(name)
        return text_of(name)

    def shown(result):
        page = Browser(result, Selection()).page(0, 100)
        return result.to_dict(), page.cells, page.violations, result.rows().to_csv(), result._repr_html_()

    def checked(*rules):
        return shown(user.check("hr.people", list(rules), stored=True))

    def ran(*steps):
        return wb.run(flow(*steps), workspace=user).to_dict()

    def result():
        return user.check("hr.people", stored=True, record=False)

    def query(text):
        return {"id": "q", "kind": "query", "category": "Validity", "query": text}

    monitoring = user.monitoring
    ways = {
        "table": lambda: (typed(user.table("hr.people")), user.table("hr.people").notes),
        "current": lambda: typed(user.current("hr.people")),
        "grid": lambda: shown(result()),
        "run": lambda: shown(user.check("hr.people")),
        "profile": lambda: user.profile("hr.people", stored=True).to_dict(),
        "older profiles": lambda: [
            user.profile("hr.people", version=v.id).to_dict() for v in user.versions("hr.people")
        ],
        "suggestions": lambda: [one.spec() for one in user.suggest("hr.people", stored=True, every=True)],
        "suggestions next door": lambda: [one.spec() for one in user.suggest("sales.orders", stored=True)],
        "a rule's error": lambda: checked(
            rule("assert_true(false, email) IS NULL"), rule("raise_error(email) IS NULL")
        ),
        "a query": lambda: typed(
            user.check("sales.orders", [query("SELECT * FROM people")], stored=True).failures("q")
        ),
        "repairs": lambda: user.repairs("hr.people", "mail"),
        "corrections": lambda: user.corrections("hr.people"),
        "review": lambda: user.review({(1, "email"): "x"}, "hr.people", stored=True).to_dict(),
        "runs": lambda: [run.to_dict() for run in monitoring.runs("hr.people")],
        "a run's rows": lambda: shown(monitoring.result(1)),
        "one run": lambda: monitoring.one_run(1).to_dict(),
        "results": lambda: [monitoring.results("hr.people", name) for name in ("paid", "young")],
        "status": lambda: user.status("hr.people"),
        "dashboard": lambda: vars(monitoring.dashboard()),
        "samples": lambda: monitoring.samples("hr.people"),
        "incidents": lambda: [one.to_dict() for one in monitoring.incidents()],
        "a view": lambda: shown(user.view_result("hr.checked")),
        "a view's rules": lambda: user.rule_csv("hr.checked").read_text(),
        "a view of a view": lambda: typed(user.table("hr.again")),
        "a view of its file": lambda: typed(user.table("hr.of_file")),
        "a workflow's view": lambda: typed(user.table("hr.reshaped")),
        "a workflow's runs": lambda: [run.to_dict() for run in user.workflows.runs("trial")],
        "own view": lambda: typed(user.save_view(result(), f"hr.of_{user.user}")),
        "preview": lambda: typed(
            wb.preview(flow(SOURCE, "{name: it, kind: sql, query: SELECT * FROM people}"), "it", workspace=user).table
        ),
        "write": lambda: (
            ran(SOURCE, f"{{name: w, kind: write, path: 'exports://{user.user}.csv'}}"),
            text_of(f"exports/{user.user}.csv"),
        ),
        "copy": lambda: (
            wb.copy("hr.people", f"exports://c{user.user}.csv", workspace=user),
            text_of(f"exports/c{user.user}.csv"),
        ),
        "verify": lambda: wb.verify("hr.people", "private/people.csv", workspace=user).to_dict(),
        "its file": lambda: typed(user.import_table("private/people.csv", f"mine.{user.user}")),
        "its stored file": lambda: shown(user.check(str(next(user.folder.rglob("*.parquet"))), [rule("id > 0")])),
        "as another table": lambda: shown(
            user.check("sales.orders", [query("SELECT * FROM p")], {"p": "private/people.csv"})
        ),
    }
    for ending in ("csv", "parquet", "xlsx"):
        ways[ending] = lambda ending=ending: saved(result(), f"{user.user}.{ending}")
    for name, way in ways.items():
        try:
            yield name, str(way())
        except wb.WorkbenchError as error:
            yield name, f"Refused: {error}"


def with_a_past(admin):
    admin.profile("hr.people")
    admin.monitoring.run_selection(selection.Selection(table="hr.people"), with_samples=True)
    admin.correct(admin.review({(2, "name"): "Ada"}, "hr.people"))
    admin.save_view(admin.check("hr.people"), "hr.checked")
    admin.save_view(admin.check("hr.checked", [rule("id > 0")]), "hr.again")
    renamed = "{name: it, kind: sql, query: 'SELECT email AS contact FROM people'}"
    grouped = {"name": "a", "kind": "assert", "rules": [rule("contact = ''", id="x", group_by=["contact"])]}
    admin.workflows.folder.mkdir(exist_ok=True)
    steps = flow(SOURCE, renamed, grouped, "{name: v, kind: save_mv, view: hr.reshaped}")
    (admin.workflows.folder / "trial.yaml").write_text(json.dumps(steps))
    wb.run("trial", workspace=admin)
    admin.save_view(admin.check("private/people.csv", [rule("id > 0")]), "hr.of_file")


def test_a_masked_value_is_in_no_output(home, users):
    with_a_past(home)
    told_to_the_owner = {name for name, text in outputs(home) if SECRETS.search(text)}
    assert len(told_to_the_owner) > 24  # so the search does find them
    for role in ("viewer", "editor"):
        found = dict(outputs(users[role]))
        assert {name: SECRETS.findall(text)[:3] for name, text in found.items() if SECRETS.search(text)} == {}
        for name in ("table", "grid", "profile", "a view", "a view of a view", "xlsx", "a query"):
            assert "north" in found[name], name
    assert "north" in found["write"] and "north" in found["copy"] and "north" in found["own view"]


def test_a_masked_value_is_in_no_answer_of_the_api(home, users, serve):
    with_a_past(home)
    link = serve()
    admin, editor, viewer = (Api(link, users[role].team.keys.create("k")) for role in ("admin", "editor", "viewer"))

    def everything(api):
        routes = admin.routes(schema="hr", table="people", name="trial")
        answers = [api.send(method, path).text for method, path in routes if method == "GET"]
        return answers + [api.send("GET", f"{PEOPLE}/failingrows", run=run, rule="listed").text for run in range(1, 6)]

    admin.check("hr.people", samples=True)
    assert sum(bool(SECRETS.search(text)) for text in everything(admin)) > 4
    ran = [editor.check("hr.people", samples=True), editor.post("/workflows/trial/validate")]
    assert not SECRETS.search(str([ran, everything(editor), everything(viewer)]))
    assert viewer.get(f"{PEOPLE}/failingrows", rule="young")["total"] == 7
    assert viewer.get(f"{PEOPLE}/status")["total_row_count"] == 20


def test_counts_tell_nothing_of_what_is_hidden(home, users):
    probes = [rule("email NOT LIKE 'zebra%'"), rule("region = 'north'"), rule("(SELECT count(*) FROM hr.people) = 20")]
    assert list(users["viewer"].check("hr.people", probes, stored=True).summary()["failed"]) == [0, 0, 0]
    assert list(users["admin"].check("hr.people", probes, stored=True).summary()["failed"]) == [30, 10, 30]
    assert users["viewer"].catalog.entry("hr.people").rows == 20
    home.team.limit("hr.people", "viewer", masks={"email": "last4"})
    assert typed(users["viewer"].table("hr.people"))["email"][:5] == ["***.com"] * 4 + ["***"]


def test_a_limit_that_no_longer_fits_closes_the_table(home, users):
    Path("private/people.csv").write_text("id,region,mail,salary\n1,north,zebra@example.com,1\n")
    home.current("hr.people")
    with pytest.raises(wb.AccessError, match="no longer fit"):
        users["viewer"].table("hr.people")
    with pytest.raises(wb.WorkbenchError, match="nope"):
        home.team.limit("hr.people", "viewer", masks={"nope": "hide"})


def test_editing_the_limit_of_a_removed_table_leaves_the_others_alone(home, users, monkeypatch):
    Path("old.csv").write_text("id\n1\n")
    home.import_table("old.csv", "hr.old")
    home.team.limit("hr.old", "viewer", rows="id > 0")
    home.remove("hr.old")
    before, dialog, buttons = home.team.limits(), Dialog(State(home)), {}
    dialog.state.entries = home.catalog.entries()
    monkeypatch.setattr(dialog, "ask", lambda *_, **given: buttons.update(given))
    TeamPage(dialog).handlers["limit"](table="hr.old", role="viewer")
    with pytest.raises(wb.WorkbenchError, match=r"hr\.old"):
        asyncio.run(buttons["action"]())
    assert home.team.limits() == before


def test_a_limit_holds_for_slipped_rows_second_imports_and_earlier_outputs(home, users):
    with Path("private/people.csv").open("a") as people:
        people.write("\n31,Ada,north,north,zebra@example.com,1,20\n32,Ada,north,987654,20")
    home.import_table("private/people.csv", "hr.twice")
    assert (home.check("hr.people").table.rows, len(users["viewer"].table("hr.people"))) == (32, 20)
    for name in ("hr.people", "hr.twice"):
        assert not SECRETS.search(str(typed(users["viewer"].table(name))))
    written = flow(SOURCE, "{name: w, kind: write, path: 'exports://people.csv'}")
    wb.run(written, workspace=home)
    for write in (partial(wb.run, written), partial(wb.copy, "hr.people", "exports://people.csv")):
        with pytest.raises(wb.WorkbenchError, match="is there already"):
            write(workspace=users["editor"])
    assert wb.read("exports/people.csv").rows == 32


def test_what_each_role_may_do(home, users):
    for_editors = [
        lambda user: user.add_rules("sales.orders", [rule("quantity < 9")]),
        lambda user: user.save_view(user.check("sales.orders", stored=True), "sales.checked"),
        lambda user: user.monitoring.run(table="sales.orders"),
        lambda user: user.monitoring.schedules.add("nightly", cron="0 2 * * *", table="sales.*"),
        lambda user: user.correct(user.review({(1, "status"): "new"}, "sales.orders", stored=True)),
        lambda user: user.remove("sales.customers"),
    ]
    python = flow("{name: o, kind: source, table: sales.orders}", "{name: it, kind: python, code: 'df = df'}")
    for_admins = [
        lambda user: user.team.users.add("new", "admin"),
        lambda user: user.team.keys.create("theirs", "admin"),
        lambda user: user.connections.add("more", "folder", path=Path("exports").resolve()),
        lambda user: user.monitoring.alerts.add("hook", "webhook", url="http://127.0.0.1:9/hook"),
        lambda user: wb.preview(python, "it", workspace=user, trust=True),
        lambda user: user.set_reading("hr.people", blanks=["n/a"]),
        lambda user: user.team.lift("hr.people", "editor"),
    ]
    for actions, refused, allowed in ((for_editors, "viewer", "editor"), (for_admins, "editor", "admin")):
        for action in actions:
            with pytest.raises(wb.WorkbenchError, match=r"(?i)role|admin"):
                action(users[refused])
            action(users[allowed])
    assert home.rules("sales.orders")[-1].owner == "editor"
    home.team.users.remove("viewer")
    with pytest.raises(wb.AccessError):
        home.as_user("viewer").table("sales.orders")


def test_signed_in_users_stay_in_what_an_admin_has_set_up(home, users):
    editor, orders = users["editor"], "{name: o, kind: source, table: sales.orders}"
    Path("exports/in.csv").write_text("a\n1\n")
    Path("exports/link.csv").symlink_to(Path("private/people.csv").resolve())
    for place in ("exports://in.csv", str(Path("exports/in.csv").resolve())):
        assert len(editor.import_table(place, "mine.given")) == 1
    outside = [
        "orders.csv",
        "exports://../orders.csv",
        "exports://link.csv",
        "exports/link.csv",
        "exports/../orders.csv",
    ]
    for place in (
        *outside,
        "http://127.0.0.1:9/x.csv",
        f"file://{Path('orders.csv').resolve()}",
        "home/catalog.sqlite",
    ):
        full = place if "://" in place else str(Path.cwd() / place)
        for action in (
            lambda place=place: editor.import_table(place, "mine.taken"),
            lambda place=place: editor.add_rules("sales.orders", place),
            lambda full=full: wb.preview(flow({"name": "it", "kind": "source", "path": full}), "it", workspace=editor),
            lambda full=full: wb.run(
                flow(orders, {"name": "w", "kind": "write", "path": full, "overwrite": True}), workspace=editor
            ),
            lambda place=place: wb.copy(place, "exports://out.csv", workspace=editor),
        ):
            with pytest.raises(wb.WorkbenchError, match=r"admin has set up|outside|leave"):
                action()
    assert sorted(path.name for path in Path("exports").iterdir()) == ["in.csv", "link.csv"]


def test_the_commands(home, cli, monkeypatch):
    monkeypatch.setenv("WORKBENCH_HOME", "home")
    assert "Without a login" in cli("serve", "--address", "0.0.0.0").err
    monkeypatch.setattr("sys.stdin", io.StringIO(f"short\n{PASSWORD}\n"))
    assert "at least 10" in cli("users", "add", "first", "--role", "admin").err
    assert cli("users", "add", "first", "--role", "admin").code == 0
    assert home.team.users.password_fits("FIRST", PASSWORD) and not home.team.users.password_fits("first", "")
    assert not any(PASSWORD.encode() in file.read_bytes() for file in home.folder.glob("catalog*"))
    cli("users", "set", "first", "--role", "viewer")
    assert cli("users", "list", "--json").json == {"users": {"first": "viewer"}}
    assert cli("limits", "set", "sales.orders", "viewer", "--rows", "status = 'new'", "--mask", "customer_id").code == 0
    assert typed(home.as_user("first").table("sales.orders"))["customer_id"] == ["***", "***", None]
    assert "customer_id: hide" in cli("limits", "list").out
    cli("limits", "remove", "sales.orders", "viewer")
    assert len(home.as_user("first").table("sales.orders")) == 6
    cli("keys", "create", "first")
    assert [key["user"] for key in cli("keys", "list", "--json").json["keys"]] == ["first"]
    cli("users", "remove", "first")
    assert cli("keys", "list", "--json").json == {"keys": []}


def test_a_new_password_ends_the_sign_ins_however_the_name_is_typed(home):
    home.team.users.add("ann", "admin", PASSWORD)
    token = home.team.users.sign_in("ann", PASSWORD)
    with pytest.raises(wb.AccessError, match="present password"):
        home.as_user("ann").team.users.set_password("ann ", "another password")
    home.team.users.set_password(" Ann ", "another password")
    assert home.team.users.signed_in(token) is None

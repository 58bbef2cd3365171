"""Recorded runs, status, schedules, incidents and alerts."""

import json
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from flowing import flow, saved
from helpers import csv_rows, rule, slow, typed
from watching import START, Shop, listeners

import workbench as wb
from workbench.core.errors import CancelledError
from workbench.core.jobs import Job
from workbench.workspace import store
from workbench.workspace.monitoring.monitor import Monitoring


@pytest.fixture
def shop(monkeypatch):
    monkeypatch.setenv("WORKBENCH_HOME", "home")
    return Shop()


@pytest.fixture
def heard():
    with listeners() as found:
        yield found


@slow
def test_sixty_days(shop, heard, monkeypatch):
    home, monitoring = shop.home, shop.home.monitoring
    monkeypatch.setenv("SLACK_URL", f"{heard.url}/slack")
    monitoring.alerts.add("hook", "webhook", url=f"{heard.url}/hook")
    monitoring.alerts.add("chat", "slack", url_env="SLACK_URL", severity="error")
    monitoring.alerts.add("mail", "email", to=["team@example.com"], **heard.smtp)
    monitoring.schedules.add("daily", cron="30 7 * * *", timezone="Europe/Berlin", table="sales.*")
    faults = {10: {"negative": 2}, 11: {"negative": 3}, 12: {"negative": 1}, 25: {"share": 0.3}, 33: {"share": 3.3}}
    faults |= {40: {"blank": 4}, 41: {"blank": 4}, 45: {"negative": 1}}
    handled = {11: (1, "acknowledged"), 14: (1, "resolved"), 26: (2, "muted"), 42: (3, "resolved")}
    severities = []
    for day in range(60):
        shop.go_to(day)
        shop.deliver(**faults.get(day, {}), renamed=day >= 50)
        if day == 55:
            Path("orders.csv").unlink()
        for minutes in (0, 40, 100, 200):
            shop.go_to(day, minutes=minutes)
            home.as_user("server", signed_in=False).monitoring.schedules.tick()  # as after a restart
        if day in handled:
            monitoring.incidents.update(
                *handled[day], comment="Asked the vendor", ticket="https://tickets.example.com/7"
            )
        severities.append(home.status("sales.orders")["current_severity"])

    bad = dict.fromkeys((10, 11, 12, 25, 33, 45, 55), "error") | {40: "warning", 41: "warning", 50: "fatal"}
    assert severities == [bad.get(day, "valid") for day in range(60)]
    runs = monitoring.runs("sales.orders")[::-1]
    # Berlin's clocks go forward on 29 March.
    assert [run.started_at[11:16] for run in runs] == ["06:40"] * 27 + ["05:40"] * 33
    assert [day for day, run in enumerate(runs) if run.status != "Completed"] == [55]
    assert [day for day, run in enumerate(runs) if run.has_rows] == [52, 53, 54, 56, 57, 58, 59]

    volume = monitoring.results("sales.orders", "volume")
    assert [day for day, found in enumerate(volume) if found["failed"]] == [25, 33]
    assert [day for day, found in enumerate(volume) if "Too little history" in (found["message"] or "")] == list(
        range(14)
    )
    assert volume[33]["high"] < 100 < 170 < volume[35]["low"]  # a weekday's volume is an anomaly on a Saturday

    status = home.status("sales.orders", since=START)
    counts = [
        status[key] for key in ("executed_checks", "valid_results", "warnings", "errors", "fatals", "execution_errors")
    ]
    assert (counts, status["highest_historical_severity"]) == ([240, 227, 2, 6, 1, 4], "fatal")
    assert status["data_quality_kpi"] == pytest.approx(100 * 229 / 236) == monitoring.dashboard(60).kpi
    assert [status["data_groups"][vendor]["errors"] for vendor in "AB"] == [0, 4]
    assert status["columns"]["email"]["dimensions"]["Completeness"]["highest_historical_severity"] in (
        "warning",
        "error",
    )
    assert home.status("sales.orders")["executed_checks"] == 4 * 32

    incidents = sorted(monitoring.incidents(), key=lambda incident: incident.id)
    assert [(i.category, i.status, i.failed_checks, i.first_seen[5:10], i.last_seen[5:10]) for i in incidents] == [
        ("Validity", "resolved", 3, "03-12", "03-14"),
        ("Consistency", "muted", 2, "03-27", "04-04"),
        ("Completeness", "resolved", 2, "04-11", "04-12"),
        ("Validity", "open", 1, "04-16", "04-16"),
        ("Conformity", "open", 1, "04-21", "04-21"),
        ("Availability", "open", 1, "04-26", "04-26"),
    ]
    assert [i.passing_since[5:10] for i in incidents[3:]] == ["04-17", "04-22", "04-27"]
    changes = [
        (1, "open"),
        (1, "acknowledged"),
        (1, "resolved"),
        (2, "open"),
        (2, "muted"),
        (3, "open"),
        (3, "resolved"),
    ]
    changes += [(4, "open"), (5, "open"), (6, "open")]
    hooks = [body for path, body in heard.posts if path == "/hook"]
    assert [(body["incident_id"], body["status"]) for body in hooks] == changes
    assert [mail["Subject"].split(":")[0] for _, mail in heard.mails] == [
        f"Incident {n} is {word}" for n, word in changes
    ]
    assert len([path for path, _ in heard.posts if path == "/slack"]) == len(changes) - 2
    assert hooks[0].items() >= {
        "connection": "files", "schema": "sales", "table": "orders", "quality_dimension": "Validity", "highest_severity": 2,
        "check_category": "custom", "check_type": "monitoring", "check_name": "positive", "failed_checks_count": 1,
        "data_group_name": "(withheld)",
    }.items()  # fmt: skip
    assert "-77" not in json.dumps(heard.posts) + "".join(mail.get_content() for _, mail in heard.mails)


def test_a_table_is_valid_only_by_a_run_of_its_rules_as_they_are(shop, cli):
    never = cli("status", "sales.orders", "--json")
    assert (never.code, "current_severity" in never.json, "data_quality_kpi" in never.json) == (4, False, False)
    assert shop.home.monitoring.dashboard().tables[0].severity is None
    shop.home.check("sales.orders", [rule("true")]), shop.home.check(shop.home.table("sales.orders"))
    assert shop.home.monitoring.runs("sales.orders") == []
    assert (cli("check", "sales.orders").code, cli("status", "sales.orders").code) == (2, 0)
    assert cli("status", "sales.orders", "--profiling").code == 2
    shop.home.update_rule("sales.orders", shop.home.rules("sales.orders")[0], expression="quantity > 1")
    edited = cli("status", "sales.orders", "--json")
    assert (edited.code, edited.json["rules_not_run"]) == (1, ["positive"])
    assert (cli("monitor", "--rule", "pos*").code, cli("status", "sales.orders").code) == (2, 2)
    then = cli("history", "sales.orders", "positive", "--json").json["results"]
    assert [(found["rule"]["expression"], found["status"]) for found in then] == [
        ("quantity > 0", "valid"),
        ("quantity > 1", "error"),
    ]
    shop.home.delete_rule("sales.orders", "positive")
    status = cli("status", "sales.orders", "--json").json
    assert (status["current_severity"], status["highest_historical_severity"], status["row_score"] < 1) == (
        "valid",
        "error",
        True,
    )
    shop.home.rulebook.path("sales.orders").write_text("rules: [{kind: nonsense}]")
    assert (cli("status", "sales.orders").code, shop.home.monitoring.dashboard().tables[0].severity) == (4, "error")
    assert cli("monitor").code == 4


@pytest.mark.parametrize(
    ("flags", "ran"),
    [
        ("", "positive mail volume columns curious both:a both:b"), ("SALES.* --type profiling", "curious"),
        ("--label cont*", "mail"), ("--category valid*", "positive curious"), ("--column q*y", "positive curious"),
        ("--column b", "both:b"), ("--connection fi* --rule *O* --type monitoring", "positive volume columns both:a both:b"),
        ("--connection other", ""), ("*.t --label none", ""), ("--rule v.lume", ""),
    ],
)  # fmt: skip
def test_any_selection_can_be_run(shop, cli, file, flags, ran):
    shop.home.import_table(file("a,b\n1,\n"), "z.t")
    shop.home.add_rules("z.t", [{"id": "both", "kind": "not_blank", "columns": ["a", "b"]}])
    done = cli("monitor", *flags.split(), "--json")
    found = [r["id"] + f":{r.get('target')}" * ("target" in r) for run in done.json["runs"] for r in run["rules"]]
    assert (found, done.json["executed_checks"]) == (ran.split(), len(found))
    assert ran or (done.code, done.json["highest_severity"], done.json["execution_errors"]) == (4, "error", 1)


def test_a_run_of_one_column_leaves_the_others_standing(shop, file):
    shop.home.import_table(file("a,b\n1,\n"), "z.t")
    shop.home.add_rules("z.t", [{"id": "both", "kind": "not_blank", "columns": ["a", "b"]}])
    shop.home.monitoring.run("z.t"), shop.home.monitoring.run("z.t", column="a")
    assert {name: own["current_severity"] for name, own in shop.home.status("z.t")["columns"].items()} == {
        "a": "valid",
        "b": "error",
    }


def test_recent_runs_keep_their_rows(shop, cli, monkeypatch):
    monitoring = shop.home.monitoring
    monitoring.keep(failing_rows=2, days=10)
    shop.home.add_rules(
        "sales.orders",
        [{"id": "q", "kind": "query", "category": "Validity", "query": "SELECT id FROM this WHERE quantity < 0"}],
    )
    monkeypatch.setattr(store, "KEPT_SECONDS", -1)
    for day in (0, 1, 2, 11):
        shop.go_to(day)
        shop.deliver(negative=day + 1)
        monitoring.run()
    assert [(run.id, run.has_rows) for run in monitoring.runs("sales.orders")] == [(4, True), (3, True), (2, False)]
    assert cli("history", "sales.orders", "positive", "--run", 3, "--out", "then.csv").code == 0
    assert [(row["id"], row["day"]) for row in csv_rows("then.csv")] == [(n, "2026-03-04") for n in "135"]
    assert typed(monitoring.result(3).failures("q")) == {"id": ["1", "3", "5"]}
    assert "are not kept" in cli("history", "sales.orders", "--run", 2, "--out", "then.csv").err
    assert len(list((shop.home.folder / "Tables").iterdir())) == 4
    shop.home.remove("sales.orders")
    assert (list((shop.home.folder / "Tables").iterdir()), monitoring.incidents()) == ([], [])


def test_a_run_in_progress_cancelled_or_killed(shop, monkeypatch):
    monitoring, job, seen = shop.home.monitoring, Job(), []
    monitoring.run()

    def look(_, name):
        seen.append(shop.home.status(name)["checks"]["mail"]["last_run_status"])
        job.cancel()
        return shop.home.table(name)

    with monkeypatch.context() as patch, pytest.raises(CancelledError):
        patch.setattr(type(shop.home), "current", look)
        job.run(monitoring.run)
    status = shop.home.status("sales.orders")
    assert (seen, status["last_run"]["status"], status["current_severity"]) == (["In Progress"], "Failed", "valid")
    script = "import os, workbench as wb\nwb.Workspace.current = lambda *_: os._exit(9)\nwb.Workspace().check('sales.orders')"
    assert subprocess.call([sys.executable, "-c", script]) == 9
    status = shop.home.status("sales.orders")
    assert (status["checks"]["mail"]["last_run_status"], status["current_severity"]) == ("Failed", "error")


def test_an_unresolved_incident_gathers_for_sixty_days(shop):
    for day in (0, 60, 61):
        shop.go_to(day)
        shop.deliver(negative=1)
        shop.home.monitoring.run(rule="positive")
    assert [(incident.id, incident.failed_checks) for incident in shop.home.monitoring.incidents()] == [(2, 1), (1, 2)]


def test_a_failed_delivery_is_retried_in_order_and_shown(shop, heard, cli, monkeypatch):
    monitoring, heard.answer = shop.home.monitoring, 302
    monkeypatch.setenv("HOOK", f"{heard.url}/secret-path")
    assert cli("alerts", "add", "hook", "webhook", "url_env=HOOK", "with_values=true").code == 0
    assert "302" in cli("alerts", "test", "hook").err
    shop.deliver(negative=1)
    (
        monitoring.run(),
        monitoring.incidents.update(1, "acknowledged"),
        monitoring.incidents.update(1, comment="Only a word"),
    )
    monitoring.alerts.deliver()
    assert [(d["status"], d["attempts"], "302" in d["error"]) for d in monitoring.alerts.deliveries()] == [
        ("waiting", 0, False),
        ("waiting", 1, True),
    ]
    heard.answer = 200
    shop.go_to(0, minutes=2)
    monitoring.schedules.tick(), monitoring.schedules.tick()
    assert [body["status"] for _, body in heard.posts] == ["open", "acknowledged"]
    assert "-77" in heard.posts[0][1]["text"] and heard.posts[0][1]["data_group_name"] == "B"
    heard.answer = 500
    monitoring.incidents.update(1, "resolved")
    for day in range(1, 10):
        shop.go_to(day)
        monitoring.alerts.deliver()
    assert cli("alerts", "list", "--json").json["deliveries"][0].items() >= {"status": "failed", "attempts": 8}.items()
    heard.answer = 200
    assert cli("alerts", "list", "--retry", "--json").json["deliveries"][0]["status"] == "sent"
    assert b"secret-path" not in b"".join(path.read_bytes() for path in shop.home.folder.glob("*.*"))


def test_an_incident_that_grows_worse_reaches_those_who_want_only_that(shop, heard):
    monitoring = shop.home.monitoring
    shop.home.update_rule("sales.orders", shop.home.rules("sales.orders")[1], thresholds={"error": 5})
    for level in ("warning", "error"):
        monitoring.alerts.add(level, "webhook", url=f"{heard.url}/{level}", severity=level)
    for blank in (1, 9, 9):
        shop.deliver(blank=blank)
        monitoring.run()
    assert [path for path, _ in heard.posts] == ["/warning", "/error"]


def test_names_in_alerts_stay_text(shop, heard, monkeypatch, cli):
    monkeypatch.setenv("SLACK_URL", heard.url)
    shop.home.monitoring.alerts.add("chat", "slack", url_env="SLACK_URL")
    shop.home.monitoring.alerts.add("mail", "email", to="team@example.com", **heard.smtp)
    shop.home.add_rules("sales.orders", [rule("false", id="<!channel>=?utf-8?q?=0ABcc:x@y?=")])
    cli("monitor")
    cli("incidents", "set", 1, "muted", "--comment", "<https://x|y>\r\nBcc: other@example.com")
    assert (
        all("<" not in body["text"] and "&lt;!channel&gt;" in body["text"] for _, body in heard.posts)
        and len(heard.posts) == 2
    )
    assert [(to, mail["Bcc"], mail.get_content_type()) for to, mail in heard.mails] == [
        (["team@example.com"], None, "text/plain")
    ] * 2
    assert "starts with https" in cli("incidents", "set", 1, "--ticket", "javascript:alert(1)").err
    assert [
        event["status"]
        for event in cli("incidents", "list", "--status", "muted", "--json").json["incidents"][0]["events"]
    ] == ["open", "muted"]


@pytest.mark.parametrize(
    ("cron", "zone", "times"),
    [
        ("0 9 * * 0", "UTC", ["03-29T09:00", "04-05T09:00"]),
        ("0 9 1 * 1", "UTC", ["03-30T09:00", "04-01T09:00", "04-06T09:00"]),
        ("30 2 * * *", "Europe/Berlin", ["03-29T01:00", "03-30T00:30"]),  # that night has no half past two
        ("@daily", "Asia/Kolkata", ["03-28T18:30", "03-29T18:30"]),
    ],
)
def test_cron_means_what_it_does_elsewhere(shop, cron, zone, times):
    schedule = shop.home.monitoring.schedules.add("s", cron=cron, timezone=zone, table="*")
    at = datetime(2026, 3, 28, 12, tzinfo=UTC)
    assert [(at := schedule.following(at).astimezone(UTC)).isoformat()[5:16] for _ in times] == times


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["cron=* * *", "table=*"], "cron is wrong"), (["cron=0 0 30 2 *", "table=*"], "cron"), (["cron=@daily"], "either a table"),
        (["cron=@daily", "table=*", "timezone=Berlin"], "no time zone"), (["cron=@daily", "table=sales.order"], "Did you mean"),
        (["cron=@daily", "workflow=none"], "none"), (["cron=@daily", "tabel=*"], "Did you mean table"),
    ],
)  # fmt: skip
def test_a_wrong_schedule_is_refused(shop, cli, settings, words):
    assert words in cli("schedules", "add", "s", *settings).err
    assert cli("schedules", "list", "--json").json == {"schedules": []}


def test_missed_times_fire_once_and_firings_never_overlap(shop, monkeypatch):
    schedules, started, go = shop.home.monitoring.schedules, threading.Event(), threading.Event()
    schedules.add("s", cron="* * * * *", table="*")
    run = Monitoring.run_selection
    monkeypatch.setattr(Monitoring, "run_selection", lambda *a, **k: (started.set(), go.wait(), run(*a, **k))[-1])
    shop.go_to(3)
    (thread := threading.Thread(target=schedules.tick)).start()
    started.wait()
    shop.go_to(3, minutes=1)
    schedules.tick()
    assert schedules()[0]["last"]["status"] == "In Progress"
    go.set(), thread.join(), schedules.tick()
    assert schedules()[0]["last"].items() >= {"status": "Completed", "skipped_at": "2026-03-05T05:01:00+00:00"}.items()
    (only,) = shop.home.monitoring.runs("sales.orders")
    assert (only.started_by, "curious" in only.rule_ids) == ("the schedule s", False)


def test_a_scheduled_workflow_and_its_failure(shop):
    more = {"parameters": {"file": "none.csv"}, "configurations": {"real": {"parameters": {"file": "orders.csv"}}}}
    shop.home.workflows.add(saved(flow("{kind: source, path: '${file}'}", "{kind: save_mv, view: a.b}", **more)))
    schedules = shop.home.monitoring.schedules
    schedules.add("good", cron="@hourly", workflow="trial", configuration="real")
    schedules.add("bad", cron="@hourly", workflow="trial")
    schedules.add("paused", cron="@hourly", table="*", active=False)
    shop.go_to(1)
    schedules.tick()
    assert [(s["last"] or {}).get("status") for s in schedules()] == ["Completed", "Failed", None]
    assert shop.home.has("a.b") and [i.what for i in shop.home.monitoring.incidents()] == ["the workflow trial failed"]


def test_two_processes_fire_a_schedule_once(shop):
    for n in range(5):
        shop.home.monitoring.schedules.add(f"s{n}", cron="0 0 1 4 *", table="*")  # long overdue by the real clock
    command = [sys.executable, "-m", "workbench", "schedules", "run"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    real = wb.Workspace().monitoring
    try:
        assert all(process.stdout.readline() for process in processes)
        for _ in range(600):
            if all((s["last"] or {}).get("status") == "Completed" for s in real.schedules()):
                break
            time.sleep(0.1)
        assert real.schedules.is_watched()
    finally:
        for process in processes:
            process.terminate(), process.communicate()
    assert subprocess.call([*command, "--once"]) == 0
    assert sorted(run.started_by[-2:] for run in real.runs("sales.orders")) == [f"s{n}" for n in range(5)]
    assert not real.schedules.is_watched()
    assert datetime.fromisoformat(real.schedules()[0]["next"]) - datetime.now(UTC) < timedelta(367)

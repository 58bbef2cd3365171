"""The API, as a pipeline calls it on a running server."""

import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from calling import ORDERS, Api
from flowing import flow
from helpers import rule, slow

from workbench.core.errors import BusyError
from workbench.workspace import jobs

CLEAN = (
    "order_id,customer_id,quantity,status,ship_date\n1,C1,4,shipped,2026-03-02\n2,C2,1,new,\n3,C2,1,new,\n4,C1,2,new,\n"
)


@pytest.fixture
def api(home, serve):
    return Api(serve(), home.team.keys.create("pipeline"))


def save_workflow(home, *steps, name="trial"):
    home.workflows.folder.mkdir(exist_ok=True)
    (home.workflows.folder / f"{name}.yaml").write_text(json.dumps(flow(*steps)))


def slow_rule(home):
    Path("many.csv").write_text("n\n" + "\n".join(map(str, range(3_000))))
    home.import_table("many.csv", "slow.many")
    query = "SELECT a.n FROM slow.many a, slow.many b, slow.many c WHERE md5(concat(a.n, b.n, c.n)) = 'x'"
    home.add_rules("slow.many", [{"kind": "query", "category": "Validity", "query": query}])


def until(found):
    for _ in range(600):
        if found():
            return
        time.sleep(0.05)
    raise AssertionError("It never happened.")


def test_the_data_factory_gate(api, home, cli):
    def pipeline():
        """Web activity, If Condition, and then Copy or Fail, as docs/api.md has them."""
        result = api.check(waitTimeout=50)["result"]
        if "valid" in result["highest_severity"]:
            return cli("copy", "orders.csv", "landed.csv").code
        return (
            4 if result["execution_errors"] > 0 else {"warning": 1, "error": 2, "fatal": 3}[result["highest_severity"]]
        )

    Path("orders.csv").write_text(CLEAN)
    assert (pipeline(), Path("landed.csv").read_text()) == (0, CLEAN)
    turns = {
        1: CLEAN.replace("2026-03-02", "") + "5,C1,2,shipped,2026-03-04\n",
        2: CLEAN.replace(",4,", ",-4,"),
        3: CLEAN.replace("\n2,", "\n1,").replace("\n3,", "\n1,"),
        4: CLEAN.replace("quantity", "amount"),
    }
    for code, text in turns.items():
        Path("orders.csv").write_text(text)
        assert pipeline() == code
    Path("orders.csv").write_text(CLEAN + "5,C1,2,new,,left over\n")
    assert (pipeline(), api.get(f"{ORDERS}/status")["current_severity"]) == (1, "warning")
    Path("orders.csv").unlink()
    assert (pipeline(), Path("landed.csv").read_text()) == (4, CLEAN)


def test_the_protocol(api, home):
    job = api.check(samples=True, jobBusinessKey="night 1")
    counts = {"executed_checks": 4, "valid_results": 1, "warnings": 1, "errors": 3, "fatals": 0, "execution_errors": 0}
    assert job["status"] == "finished" and job["result"].items() >= (counts | {"highest_severity": "error"}).items()
    number = job["jobId"]["jobId"]
    for path in (f"/jobs/jobs/{number}", "/jobs/jobs/night 1/wait", f"/jobs/runchecks/{number}/wait"):
        assert api.get(path) == job

    status = api.get(f"{ORDERS}/status")
    assert (status["current_severity"], status["valid_results"], status["data_quality_kpi"]) == ("error", 0, 25)
    assert status["columns"]["quantity"]["checks"]["R1"]["quality_dimension"] == "Validity"
    assert list(api.get(f"{ORDERS}/status", checkName="R2")["checks"]) == ["R2"]
    assert "null" not in json.dumps([job, status, api.get("/connections/files/schemas/sales/tables/customers/status")])
    samples = {one["check_name"]: one for one in api.get(f"{ORDERS}/monitoring/daily/errorsamples")}
    assert [entry["result"] for entry in samples["R1"]["error_samples_entries"]] == ["-2", "several"]

    asked = {"connection": "files", "fullTableName": "sales.orders", "columnNames": ["quantity", "status"]}
    assert api.post("/jobs/collectstatistics/table", asked)["result"]["columns_analyzed"] == 2
    assert len(api.get(f"{ORDERS}/statistics")["columns"]) == 5

    for filters in ({"fullTableName": "no.such"}, {"checkName": "R9"}, {"connection": "other"}):
        result = api.post("/jobs/runchecks", {"check_search_filters": filters})["result"]
        assert (result["highest_severity"], result["execution_errors"]) == ("error", 1)
    chosen = {"fullTableName": "sales.ord*", "qualityDimension": "Completeness", "enabled": True}
    assert api.post("/jobs/runchecks", {"check_search_filters": chosen})["result"]["highest_severity"] == "warning"


def test_tables_are_imported_from_a_connection(home, connect, serve):
    there = connect("sqlite")
    there.sql("CREATE TABLE parts (id INTEGER NOT NULL, name TEXT)", "CREATE TABLE other (x INTEGER)")
    api = Api(serve(), home.team.keys.create("pipeline"))
    asked = {"connectionName": "there", "schemaName": "main", "tableNames": [], "tableNameContains": "art"}
    (spec,) = api.post("/jobs/importtables", asked)["result"]["source_table_specs"]
    assert spec["columns"]["id"] == {"type_snapshot": {"column_type": "INTEGER", "nullable": False}, "comments": []}
    assert api.get("/connections/there/schemas/main/tables/parts/status")["total_row_count"] == 0
    assert api.send("GET", "/connections/files/schemas/main/tables/parts/status").status_code == 404
    again = api.post("/jobs/importtables/table", {"connectionName": "files", "schemaName": "sales"})
    assert len(again["result"]["source_table_specs"]) == 2


def test_rules_rows_incidents_and_workflows(api, home):
    (added,) = api.post(f"{ORDERS}/rules", {"rules": [rule("quantity < 5", column="quantity")]})["rules"]
    assert api.send("PUT", f"{ORDERS}/rules/{added['id']}", added | {"severity": "warning"}).status_code == 200
    assert [one.severity for one in home.rules("sales.orders")][-1] == "warning"
    assert api.send("DELETE", f"{ORDERS}/rules/{added['id']}").status_code == 204
    assert [one["id"] for one in api.get(f"{ORDERS}/rules")["rules"]] == ["R1", "R2", "R3", "R4"]

    assert api.send("GET", f"{ORDERS}/failingrows").status_code == 404
    api.check()
    page = api.get(f"{ORDERS}/failingrows", offset=1, limit=2)
    assert (page["total"], [row["row"] for row in page["rows"]]) == (4, [3, 4])
    assert (page["rows"][0]["cells"], len(page["rows"][0]["violations"])) == (
        ["1003", "C9", "several", "shipped", None],
        4,
    )
    assert api.get(f"{ORDERS}/failingrows", rule="R2")["total"] == 1
    assert api.get(f"{ORDERS}/failingrows", offset=4)["rows"] == []

    first = api.get("/incidents", status="open")["incidents"][0]
    assert (
        api.post(f"/incidents/{first['id']}", {"status": "acknowledged", "comment": "Seen"})["status"] == "acknowledged"
    )

    source = "{name: orders, kind: source, table: sales.orders}"
    save_workflow(home, source, "{name: saved, kind: save_mv, view: marts.orders}")
    save_workflow(home, source, "{name: it, kind: filter, condition: nope > 1}", name="broken")
    assert api.get("/workflows")["workflows"] == ["broken", "trial"]
    assert "error" in [problem["level"] for problem in api.post("/workflows/broken/validate")["problems"]]
    assert api.post("/workflows/broken/run")["status"] == "failed"
    assert api.post("/workflows/trial/run")["status"] == "finished"
    assert len(home.table("marts.orders")) == 6 and len(api.get("/workflows/trial/runs")["runs"]) == 1


def test_bad_input_is_refused_with_a_message(api):
    def refusal(*given, **query):
        reply = api.send(*given, **query)
        return reply.status_code, reply.json()["message"]

    filters = {"check_search_filters": {"fullTableName": "sales.orders", "sensorName": "x"}}
    assert refusal("POST", "/jobs/runchecks", filters) == (422, "check_search_filters.sensorName is not supported.")
    assert refusal("POST", "/jobs/runchecks", {"check_search_filters": {}}, jobBusinessKey="6")[0] == 400
    assert refusal("GET", f"{ORDERS}/status", colour="red")[0] == 400
    assert refusal("GET", f"{ORDERS}/status", since="whenever")[0] == 400
    assert refusal("POST", f"{ORDERS}/rules", {"rules": [rule("quantity >")]})[0] == 400
    for path in ("/jobs/jobs/77", "/nowhere", f"{ORDERS}x/status", "/incidents/" + "9" * 30):
        assert refusal("GET", path)[0] == 404
    assert refusal("POST", "/jobs/runchecks", {"x": "y" * 2_000_000})[0] == 413
    for body in (b"{not json", b"\xff\xfe\x00", b"[" * 100_000):
        assert api.session.post(f"{api.address}/jobs/runchecks", data=body).status_code in (400, 422)
    with socket.create_connection(("127.0.0.1", urlsplit(api.address).port)) as line:
        line.sendall(b"POST /api/jobs/runchecks HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000000\r\n\r\n")
        assert b" 413 " in line.recv(100)


def test_jobs_wait_are_cancelled_and_outlast_the_server(api, home, serve):
    slow_rule(home)
    done = api.check(jobBusinessKey="done")
    running = [api.check("slow.many", waitTimeout=0.1)["jobId"]["jobId"] for _ in range(jobs.WORKERS)]
    queued = api.check(wait="false")
    assert queued["status"] == "queued" and "result" not in queued
    for number in (queued["jobId"]["jobId"], *running):
        assert api.send("DELETE", f"/jobs/jobs/{number}").status_code == 204
        assert api.get(f"/jobs/jobs/{number}/wait")["status"] == "cancelled"
    cut_short = api.check("slow.many", wait="false")["jobId"]["jobId"]
    api.address = Api(serve()).address
    assert api.get("/jobs/jobs/done") == done
    assert api.get(f"/jobs/jobs/{cut_short}/wait")["status"] in ("failed", "cancelled")


def test_a_full_queue_is_refused(home):
    go = threading.Event()
    with closing(jobs.Queue(home)) as queue:
        try:
            for _ in range(jobs.WORKERS + jobs.MOST_WAITING):
                queue.submit(home, "run_checks", "", "", lambda: {"waited": go.wait()})
            until(lambda: [job.status for job in jobs.jobs(home)].count("running") == jobs.WORKERS)
            with pytest.raises(BusyError):
                queue.submit(home, "run_checks", "", "", dict)
        finally:
            go.set()
        until(lambda: not queue.futures)
    assert {job.status for job in jobs.jobs(home)} == {"finished"}


def test_every_route_without_a_key_and_as_a_viewer(api, home, cli):
    home.team.users.add("reader", "viewer")
    save_workflow(home, "{name: orders, kind: source, table: sales.orders}")
    api.check()
    viewer = Api(api.address, cli("keys", "create", "reports", "--user", "reader", "--workspace", "home").out.strip())
    routes = list(api.routes(name="trial", ruleId="R1"))
    assert len(routes) > 25
    for stranger in (Api(api.address), Api(api.address, "wb_wrong")):
        answers = {route: stranger.send(*route).status_code for route in [*routes, ("GET", "/openapi.json")]}
        assert {route: code for route, code in answers.items() if code != 401} == {("GET", "/ishealthy"): 200}
    for method, path in routes:
        somebody_elses = path.startswith("/jobs/") and "/1" in path
        assert viewer.send(method, path).status_code == (403 if method != "GET" else 404 if somebody_elses else 200), (
            path
        )

    key = viewer.session.headers["Authorization"].split()[1]
    assert not any(key.encode() in file.read_bytes() for file in home.folder.rglob("*") if file.is_file())
    assert cli("keys", "revoke", "reports", "--workspace", "home").code == 0
    assert viewer.send("GET", "/tables").status_code == 401


@slow
def test_schemathesis_finds_no_server_error(api, home):
    save_workflow(home, "{name: orders, kind: source, table: sales.orders}")
    api.check(samples=True)
    names = {"connection": "files", "schema": "sales", "table": "orders", "name": "trial"}
    settings = "[parameters]\n" + "".join(f'"path.{name}" = "{value}"\n' for name, value in names.items())
    Path("schemathesis.toml").write_text(settings)  # so that it gets past the look-up, to the routes themselves
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.address}/openapi.json", "--checks", checks]
    command += ["-H", f"Authorization: {api.session.headers['Authorization']}", "--phases", "examples,coverage,fuzzing"]
    done = subprocess.run([*command, "-n", "15", "--seed", "1", "--no-color"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8_000:] + done.stderr


def test_a_job_that_starts_as_the_process_ends_is_cancelled():
    script = "from workbench.core import jobs; jobs.cancel_all(); print(jobs.come_what_may(int)); jobs.Job().run(print)"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.stdout == "0\n" and "CancelledError" in ended.stderr


def test_triage_and_a_rule_that_cannot_run_yet(home, serve, cli):
    home.declare("sales.orders", key=["order_id"])
    home.triage.waive("sales.orders", "R1", rows=home.check("sales.orders").rows("R1").index[:1], reason="Known")
    api = Api(serve(), cli("keys", "create", "triage", "--workspace", home.folder).out.strip())
    body = {"check_search_filters": {"fullTableName": "sales.orders"}}
    assert api.post("/jobs/runchecks", body)["result"]["highest_severity"] != "valid"
    gates = (api.post("/jobs/runchecks", body | {"only_new": True})["result"] for _ in range(2))
    assert [gate["highest_severity"] for gate in gates] == ["warning", "valid"]
    rows = api.get(f"{ORDERS}/failingrows", rule="R1")["rows"]
    assert sum(found["waived"] for row in rows for found in row["violations"]) == 1
    added = api.post(f"{ORDERS}/rules", {"rules": [{"category": "Validity", "expression": "nowhere > 0"}]})
    assert "nowhere" in added["notes"][0]

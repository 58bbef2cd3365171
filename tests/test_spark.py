"""The Spark engine on a real Spark Connect server: its sources, pages, profiles, writes and failures."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from flowing import flow, said, saved
from helpers import EXAMPLES, ROOT, rule, slow, typed
from servers import spark_server

import workbench as wb
from workbench.core.errors import CancelledError
from workbench.core.jobs import Job
from workbench.engines import spark as engine
from workbench.rules.browse import Browser, Selection
from workbench.rules.filters import ValueFilter

ORDERS, RULES, OTHERS = (
    EXAMPLES / "orders.csv",
    EXAMPLES / "orders.rules.yaml",
    {"customers": EXAMPLES / "customers.csv"},
)
SOURCE = {"name": "orders", "kind": "source", "path": str(ORDERS)}
CHECKED = "{name: checked, kind: assert, rules: [{id: positive, expression: quantity > 0, message: '{quantity}'}]}"


@pytest.fixture
def spark(servers):
    return servers.spark


@pytest.fixture
def session(spark):
    """A user's own."""
    from pyspark.sql.connect.session import SparkSession

    with closing((own := SparkSession(spark)).client):
        yield own


def counts(result):
    return result.summary()[["id", "status", "passed", "failed", "blank", "filtered"]].to_numpy().tolist()


def test_a_parquet_path_is_read_there_and_its_rules_take_one_pass(spark, cli, monkeypatch):
    wb.copy(ORDERS, "orders.parquet")
    expected, queries, fetch = wb.check("orders.parquet", RULES, OTHERS), [], engine.Cluster.fetch
    table = wb.read("orders.parquet", engine=spark)
    monkeypatch.setattr(engine.Cluster, "fetch", lambda *given: queries.append(found := fetch(*given)) or found)
    result = wb.check(table, RULES, OTHERS)
    assert (counts(result), result.failed_rows) == (counts(expected), 4)
    assert [found.num_rows for found in queries] == [1]
    assert result.rows(rule="R1").equals(expected.rows(rule="R1")) and result.cells().equals(expected.cells())
    done = cli(
        "check",
        "orders.parquet",
        "--rules",
        RULES,
        "--table",
        f"customers={OTHERS['customers']}",
        "--engine",
        spark,
        "--out",
        "out.parquet",
    )
    expected.save("here.parquet")
    tables = wb.read("out.parquet", engine=spark), wb.read("out.parquet"), wb.read("here.parquet")
    there, here, wanted = (sorted(zip(*list(typed(table).values())[:7], strict=True), key=str) for table in tables)
    assert done.code == 2 and there == here == wanted


@slow
def test_pages(spark):
    there, here = wb.check(ORDERS, RULES, OTHERS, engine=spark), wb.check(ORDERS, RULES, OTHERS)
    for chosen in (
        Selection(rule_ids=("R1", "R3"), sort="quantity", descending=True),
        Selection(violations="any", sort="DQ_Violations", descending=True),
        Selection(violations="none", values=(ValueFilter("status", "contains", "SHIP"),)),
    ):
        assert Browser(there, chosen).page(1, 2) == Browser(here, chosen).page(1, 2)


def test_a_users_session_and_frame_are_left_as_they_were(session):
    frame = session.sql("SELECT id, timestamp_seconds(id * 3600) AS at, 'x' || id AS code FROM range(10)")
    before = session.conf.getAll, session.catalog.listTables(), session.catalog.listTables("global_temp")
    rules = [rule("hour(at) < 3"), rule("cast(code AS int) IS NULL"), rule("id / 0 IS NULL"), rule("'2.5' > id")]
    assert [found[3] for found in counts(wb.check(frame, rules))] == [7, 0, 0, 7]
    assert counts(wb.check(frame, rules[:1], engine=session, timezone="Europe/Berlin"))[0][3] == 8
    assert (session.conf.getAll, session.catalog.listTables(), session.catalog.listTables("global_temp")) == before
    assert session.conf.get("spark.sql.ansi.enabled") == "true"


def test_what_duckdb_refuses_runs_and_a_broken_rule_breaks_only_itself(spark):
    table = pa.table(
        {"code": ["aa", "ab", "${env:HOME}'\\"], "n": [1, 2, 2**62], "at": [datetime(2026, 1, 1, tzinfo=UTC)] * 3}
    )
    wanted = {
        r"code RLIKE '(a)\\1'": 2,
        "xxhash64(code) <> 0 AND conv(n, 10, 2) LIKE '1%'": 0,
        r"code <> '${env:HOME}\'\\'": 1,
        "n * 4 > 0": "grew too large",
        "reflect('java.lang.System', 'getenv', 'HOME') = ''": "reflect cannot be used",
        "cast(map(code, n) AS string) = '{ab -> 2}' AND date_format(at, 'DD') = '01'": 2,
        r"code RLIKE '\d'": "backslash",
        "approx_count_distinct(code) = 3 AND regr_count(n, n) OVER (PARTITION BY code) = 1": 0,
        "percentile(n, 0.5, 2) = 2 AND percentile(n, array(0.0, 0.5))[1] = 2": 0,
        "map_values(map_filter(transform_values(map(code, n), (k, v) -> v - n), (k, v) -> k = 'aa')) = array(0)": 2,
        "array_sort(array(n, 2), (a, b) -> if(a > b, -1, 1))[0] = 2": 1,
        "code COLLATE UTF8_LCASE = 'AA' OR make_timestamp(2026, 1, 1, 1, 0, 0, 'Europe/Paris') <> at": 2,
    }
    for outcome, expected in zip(
        wb.check(table, list(map(rule, wanted)), engine=spark).outcomes, wanted.values(), strict=True
    ):
        assert (
            expected in outcome.message
            if isinstance(expected, str)
            else (outcome.ran, outcome.failed) == (True, expected)
        ), outcome


@slow
def test_a_profile(spark):
    table = pa.table(
        {"n": [1, 2, 2, None], "x": [0.5, None, -1.0, None], "mail": ["a@b.org", "N/A", " c@d.org", "a@b.org"]}
    )
    for data in (table, ORDERS):
        assert wb.profile(data, engine=spark).to_dict() == wb.profile(data).to_dict()


def test_a_workflow_runs_there_and_its_writes_are_verified(spark, session, cli, home):
    home.connections.add("cluster", "spark", url=spark)
    python = "{name: it, kind: python, code: \"import os; df['pid'] = os.getpid()\"}"
    write = "{name: w, kind: write, path: 'catalog://default.clean', mode: replace, leave_out_failing: true, failing_to: bad.parquet}"
    steps = flow(
        SOURCE,
        CHECKED,
        python,
        write,
        "{name: v, kind: save_mv, view: marts.clean}",
        configurations={"big": {"engine": "cluster"}},
    )
    run = wb.run(steps, "big", workspace=home, trust=True)
    assert [facts["dataConsistencyVerification"]["VerificationResult"] for facts in run.verifications] == [
        "Verified"
    ] * 3
    assert sorted(row.order_id for row in session.table("clean").collect()) == [1001, 1003, 1005, 1006]
    assert sorted(typed(wb.read("bad.parquet"))["quantity"]) == ["-2", "several"]
    assert len(home.table("marts.clean")) == 4 and session.table("clean").first().pid != os.getpid()
    assert home.connections["cluster"].tables("default") == {"clean": "default.clean"}
    assert wb.check("default.clean", [rule("quantity > 1")], engine=spark).failed_rows == 1

    for target in ("catalog://default.clean", "bad.parquet"):
        again = saved(flow(SOURCE, {"name": "w", "kind": "write", "path": target, "mode": "replace"}))
        assert cli("run", again, "--engine", spark, "--damage-staged-copy").code == 4
        assert (session.table("clean").count(), wb.read("bad.parquet").rows) == (4, 2)
    assert cli("run", again, "--engine", spark).code == 0 and wb.read("bad.parquet").rows == 6
    assert [table.name for table in session.catalog.listTables()] == ["clean"] and not list(Path().glob(".*.partial"))
    assert "Match and group cannot run on Spark" in said(flow(SOURCE, "{kind: match, exact: [status]}"), engine=spark)


def slow_rule():
    return [
        {
            "kind": "query",
            "category": "Validity",
            "query": "SELECT a.n FROM this a, this b, this c WHERE md5(concat(a.n, b.n, c.n)) = ''",
        }
    ]


def test_progress_and_cancel(spark, monkeypatch):
    table, job = wb.read(pa.table({"n": range(1_000)}), engine=spark), Job()
    monkeypatch.setattr(engine, "report_progress", lambda fraction: job.cancel())  # so it ends only if Spark reports
    with pytest.raises(CancelledError):
        job.run(lambda: wb.check(table, slow_rule()))
    assert wb.check(table, [rule("n > 0")]).failed_rows == 1


def test_a_lost_connection_fails_the_run_and_publishes_nothing(spark, monkeypatch):
    lines = []

    def pump(one, other):
        with suppress(OSError):
            while data := one.recv(65_536):
                other.sendall(data)

    def relay():
        with suppress(OSError):
            while True:
                lines.extend(pair := (door.accept()[0], socket.create_connection(("127.0.0.1", urlsplit(spark).port))))
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    def cut(*_):
        for line in (door, *lines):
            with suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)
        time.sleep(0.1)

    with socket.create_server(("127.0.0.1", 0)) as door:
        threading.Thread(target=relay, daemon=True).start()
        pq.write_table(pa.table({"old": [1]}), "out.parquet")
        monkeypatch.setattr("workbench.targets.cluster.checkpoint", cut)  # between the write and its verification
        steps = flow(SOURCE, "{kind: write, path: out.csv}", "{kind: write, path: out.parquet}")
        with pytest.raises(wb.RunError, match=r"connection to sc://127.0.0.1:\d+ is lost"):
            wb.run(steps, engine=f"sc://127.0.0.1:{door.getsockname()[1]}")
    assert [path.name for path in Path().iterdir()] == ["out.parquet"] and wb.read("out.parquet").names == ["old"]


def test_an_engine_that_is_not_one(home):
    home.team.users.add("someone", "editor")
    with pytest.raises(wb.WorkbenchError, match="admin has set up"):
        home.as_user("someone").check("sales.orders", engine="sc://127.0.0.1:9")
    with pytest.raises(wb.ConnectError, match="token_env"):
        home.connections.add("cluster", "spark", url="sc://127.0.0.1:9/;token=secret")
    assert "no token" in said(flow(SOURCE, configurations={"big": {"engine": "sc://127.0.0.1:9/;token=secret"}}))
    with pytest.raises(wb.ConnectError, match="sc://host"):
        wb.check(ORDERS, RULES, engine="spark://127.0.0.1:9")


def test_a_saved_engine_is_a_place_to_copy_to_and_import_from(spark, session, home):
    home.connections.add("cluster", "spark", url=spark)
    try:
        assert wb.copy(ORDERS, "cluster://default.copied", workspace=home).result == "Verified"
        with pytest.raises(wb.WriteError, match="there already"):
            wb.copy(ORDERS, "cluster://default.copied", workspace=home)
        wb.copy(ORDERS, "cluster://default.copied", mode="append", workspace=home)
        assert typed(home.import_table("cluster://default.copied", "sales.back"))["quantity"].count("several") == 2
    finally:
        session.sql("DROP TABLE IF EXISTS copied")


def test_a_large_table_is_drawn_from_in_the_cluster_and_never_comes_back(spark, monkeypatch):
    monkeypatch.setattr("workbench.flows.steps.rows._SHUFFLED_HERE", 0)
    steps = flow(SOURCE, "{name: it, kind: split, ratios: {a: 2, b: 1}}")
    drawn = [wb.preview(steps, f"it.{branch}", engine=spark).table for branch in "ab"]
    assert [table.rows for table in drawn] == [4, 2]
    assert sorted(cell for table in drawn for cell in typed(table)["order_id"]) == typed(wb.read(ORDERS))["order_id"]
    monkeypatch.setattr(engine, "MOST_MOVED_ROWS", 3)
    for moving in (drawn[0].to_pandas, lambda: wb.read(ORDERS, engine=spark)):
        with pytest.raises(wb.ReadError, match=r"3 is the limit|At most 3"):
            moving()


@slow
def test_a_session_without_spark_connect(spark):
    script = """if True:
        import workbench as wb
        from pyspark.sql import SparkSession

        quiet = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.sql.shuffle.partitions": "1"}
        session = SparkSession.builder.master("local[1]").config(map=quiet).getOrCreate()
        result = wb.check(session.range(5), [{"category": "Validity", "expression": "1 / id > 0.3"}])
        print(result.rows()["id"].tolist(), session.conf.get("spark.sql.ansi.enabled"), session.catalog.listTables())
    """
    env = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True).strip() == "[0, 4] true []"


def test_counts_are_not_carried_over_to_another_reading(spark, file):
    there, early = wb.read(file("day\n03/04/2026\n"), engine=spark), [rule("month(day) = 3")]
    tables = (wb.read(there, date_format=form) for form in ("MM/dd/yyyy", "dd/MM/yyyy"))
    assert [wb.check(table, early).failed_rows for table in tables] == [0, 1]


def test_a_delta_table_is_read_there_as_its_log_has_it(spark, monkeypatch):
    from deltalake import DeltaTable, write_deltalake

    data = pa.table({"part": ["a b", "x=1%", None, "007"], "n.o": [1, 2, 3, 4], "at": [datetime(2026, 1, 1)] * 4})
    write_deltalake("the lake", data, partition_by="part")
    DeltaTable("the lake").delete('"n.o" = 4')
    write_deltalake("the lake", data.slice(3).set_column(1, "n.o", [[5]]), mode="append")
    monkeypatch.setattr(engine, "MOST_MOVED_ROWS", 1)  # so that it cannot be uploaded
    table = wb.read("the lake", engine=spark)
    monkeypatch.undo()
    assert table.to_arrow().sort_by("n.o").to_pylist() == [*data.to_pylist()[:3], data.to_pylist()[3] | {"n.o": 5}]


@slow
def test_a_token_comes_from_the_environment_and_is_never_shown(home, monkeypatch):
    with spark_server("local[1]", **{"connect.authenticate.token": "s3cret-t0ken"}) as (url, _):
        url = url.replace("127.0.0.1", "localhost")  # to any other name, PySpark sends a token only over TLS
        home.connections.add("guarded", "spark", url=url, token_env="SPARK_TOKEN")
        monkeypatch.setenv("SPARK_TOKEN", "wr0ng-t0ken")
        with pytest.raises(wb.WorkbenchError, match="refuses the token") as refusal:
            home.check("sales.orders", engine="guarded")
        monkeypatch.setenv("SPARK_TOKEN", "s3cret-t0ken")
        assert home.check("sales.customers", [rule("1 = 0")], engine="guarded").outcomes[0].failed
    assert "t0ken" not in str(refusal.value) + (home.folder / "connections.yaml").read_text()


@slow
def test_an_incremental_view_is_added_to_from_the_cluster(spark, home):
    saving = "{kind: save_mv, view: a.b, mode: incremental, watermark: at, key: [id]}"
    for rows in ("1,1,a\n2,2,b\n", "1,1,old\n2,3,c\n3,3,d\n"):
        wb.run(flow(f"t: id,at,x\n{rows}", saving), workspace=home, engine=spark)
    assert sorted(typed(home.table("a.b"))["x"]) == ["a", "c", "d"]


@slow
def test_triage_is_the_same_there(spark):
    def answers(**engine):
        rules = ROOT / "sample_data" / "deliveries.rules.yaml"
        before, now = (wb.check(rules.with_name(f"deliveries{end}.csv"), rules, **engine) for end in ("_last_week", ""))
        result = now.compared_with(before)
        return result.to_dict()["rules"], list(map(str, [*result.causes("weight"), *result.together()]))

    assert answers(engine=spark) == answers()

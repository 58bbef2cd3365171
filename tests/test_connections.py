"""Reading from and writing to real databases and object stores."""

import logging
import os
import traceback
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from flowing import flow, said, saved
from helpers import csv_rows, rule, some_of, typed, values
from servers import AZURE_KEY, DATABASES, PASSWORD, STORES, free_port

import workbench as wb
from workbench.connections import connection, sql_session
from workbench.connections.databases import NewColumn, TableRef
from workbench.connections.dialects import SqlServerSession
from workbench.core import types

SQL = DATABASES[:4]
AWKWARD = pa.table(
    {
        "id": [1, 2, 3],
        "big": [2**63 - 1, -(2**63), None],
        "money": pa.array(
            [Decimal("12345678901234567890.123456789"), Decimal("-0.000000001"), None], pa.decimal128(29, 9)
        ),
        "price": pa.array([Decimal("0.10"), Decimal("99999999.99"), None], pa.decimal128(10, 2)),
        "ratio": [0.1 + 0.2, 1e-300, None],
        "small": pa.array([0.1, 16777217.0, None], pa.float32()),
        "day": [date(1, 1, 1), date(9999, 12, 31), None],
        "at": [datetime(2026, 3, 29, 2, 30, 0, 123456), datetime(1900, 1, 1), None],
        "instant": pa.array(
            [datetime(2026, 10, 25, 0, 30, 0, 1, UTC), None, None], pa.timestamp("us", "Europe/Berlin")
        ),
        "bytes": [b"\x00\xff'", b"", None],
        'we"ird %s `name`?': ['O\'Neil\\n "x",\r\n 😀 ', "", None],
    }
)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "home"))
    return wb.Workspace()


@pytest.mark.parametrize("kind", DATABASES)
def test_values_stay_exact_there_and_back(connect, kind):
    there = connect(kind)
    done = wb.copy(AWKWARD, there("Odd table"))
    assert (done.read, done.written, done.result, done.inconsistent) == (3, 3, "Verified", "None")
    back, expected = values(wb.read(there("odd TABLE"))), AWKWARD.to_pydict()
    expected["instant"][0] = expected["instant"][0].astimezone(UTC).replace(tzinfo=None if kind == "mysql" else UTC)
    expected["small"] = [0.1, 16777216.0, None] if kind == "sqlite" else expected["small"]
    assert back == expected
    assert wb.verify(AWKWARD, there("Odd table"), "id").same


@pytest.mark.parametrize("kind", DATABASES)
def test_the_modes(connect, kind, file):
    there, first, second = connect(kind), file("id,name\n1,a\n2,b\n"), file("NAME;Id\nc;30000000000\n", "b.csv")
    wb.copy(first, there("t"))
    with pytest.raises(wb.WriteError, match="already a table"):
        wb.copy(second, there("t"))
    wb.copy(second, there("t"), mode="append")
    assert wb.copy(second, there("t"), mode="append").written == 1
    assert there.rows("t") == [(1, "a"), (2, "b"), (30000000000, "c"), (30000000000, "c")]
    wb.copy(second, there("t"), mode="refill")
    assert there.rows("t") == [(30000000000, "c")]
    with pytest.raises(wb.WriteError, match=r"has no column nmae\. Did you mean name"):
        wb.copy(file("nmae\nx\n"), there("t"), mode="refill")
    assert there.rows("t") == [(30000000000, "c")]
    wb.copy(file("other\nx\n"), there("t"), mode="replace")
    assert (there.rows("t"), there.all_tables()) == ([("x",)], ["t"])
    assert wb.copy(file("a,b\n"), there("t"), mode="replace").written == wb.read(there("t")).rows == 0


@pytest.mark.parametrize("kind", DATABASES)
@pytest.mark.parametrize("mode", ["create", "replace", "append", "refill"])
def test_a_damaged_table_is_never_published(connect, kind, mode, file, cli):
    there = connect(kind)
    wb.copy(file("id\n7\n"), there("t"))
    target = there("new" if mode == "create" else "t")
    done = cli("copy", file("id\n7\n8\n"), target, "--mode", mode, "--damage-staged-copy", "--json")
    assert (done.code, done.json["rowsRead"], done.json["rowsCopied"]) == (4, 2, 0)
    assert done.json["dataConsistencyVerification"]["InconsistentData"] == "Found"
    assert (there.rows("t"), there.all_tables()) == ([(7,)], ["t"])


@pytest.mark.parametrize("kind", ["postgresql", "mysql", "duckdb", "delta"])
def test_a_rounded_decimal_is_found_though_the_counts_agree(connect, kind, file, cli):
    there, rows = connect(kind), file("id,price\n1,1.5\n2,2.25\n3,3\n")
    wb.copy(pa.table({"id": [0], "price": pa.array([Decimal(9)], pa.decimal128(5, 1))}), there("t"))
    done = cli("copy", rows, there("t"), "--mode", "append")
    assert done.code == 4
    assert "Row 2" in done.err and "does not keep 2.25" in done.err
    assert there.rows("t") == [(0, 9)]
    done = cli("copy", rows, there("t"), "--mode", "append", "--fault-tolerance", "--json")
    assert (done.code, *(done.json[f"rows{word}"] for word in ("Read", "Copied", "Skipped"))) == (1, 3, 2, 1)
    assert done.json["dataConsistencyVerification"]["InconsistentData"] == "Skipped"
    assert there.rows("t") == [(0, 9), (1, Decimal("1.5")), (3, 3)]
    (line,) = csv_rows(done.json["logFilePath"])
    assert list(line) == ["Timestamp", "Level", "OperationName", "OperationItem", "Message"]
    assert (line["OperationName"], line["OperationItem"]) == ("TabularRowSkip", '{"id": "2", "price": "2.25"}')
    assert wb.copy(rows, there("t"), mode="append", verify=False).result == "NotVerified"


@pytest.mark.parametrize("kind", SQL)
def test_rows_that_the_table_refuses(connect, kind, file, monkeypatch):
    monkeypatch.setattr(sql_session, "BATCH_CELLS", 60)
    there = connect(kind)
    there.sql(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, code VARCHAR(3) NOT NULL, n INTEGER)",
        "INSERT INTO t VALUES (5, 'old', 0)",
    )
    lines = [f"{n},abc,{n}" for n in range(100)]
    lines[20], lines[40], lines[60] = "20,,1", "40,abcdef,1", "60,abc,junk"
    rows, bad = (
        file("id,code,n\n" + "\n".join(lines)),
        {5, 20, 60} | ({40} if kind in ("postgresql", "mysql") else set()),
    )
    with pytest.raises(wb.WorkbenchError):
        wb.copy(rows, there("t"), mode="append")
    assert there.rows("t") == [(5, "old", 0)]
    done = wb.copy(rows, there("t"), mode="append", fault_tolerance=True)
    assert (done.read, done.written, len(csv_rows(done.log))) == (100, 100 - len(bad), len(bad))
    assert [row[0] for row in there.rows("t") if row[1] != "old"] == sorted(set(range(100)) - bad)
    with pytest.raises(wb.UnverifiedError):  # or the table would be left empty
        wb.copy(file("id,code\n1,\n"), there("t"), mode="refill", fault_tolerance=True)


def test_a_trigger_that_cuts_text_is_found(connect, file):
    there = connect("sqlite")
    cut = "UPDATE t SET name = substr(name, 1, 4) WHERE rowid = new.rowid"
    there.sql("CREATE TABLE t (name TEXT)", f"CREATE TRIGGER cut AFTER INSERT ON t BEGIN {cut}; END")
    with pytest.raises(wb.UnverifiedError, match="does not keep Alexandra"):
        wb.copy(file("name\nBo\nAlexandra\n"), there("t"), mode="append")
    assert there.rows("t") == []


@pytest.mark.parametrize("kind", ["postgresql", "mysql"])
def test_a_write_reaches_no_other_table(connect, kind, file):
    (there := connect(kind)).sql(
        "CREATE TABLE parent (id INT PRIMARY KEY)",
        "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)",
        "CREATE VIEW seen AS SELECT * FROM parent",
    )
    wb.run(
        flow("t: id\n1\n", *({"kind": "write", "path": there(name), "mode": "append"} for name in ("parent", "child")))
    )
    with pytest.raises(wb.ConnectError, match="rows of child"):
        wb.copy("t.csv", there("parent"), mode="refill")
    with pytest.raises(wb.ConnectError, match="is a view"):
        wb.copy("t.csv", there("seen"), mode="replace")
    assert there.rows("child") == there.rows("seen") == [(1,)]


def test_a_partition_is_not_replaced_and_a_respelt_value_is_no_difference(connect, file):
    (there := connect("postgresql")).sql(
        "CREATE TABLE whole (id INT, j JSONB, u UUID) PARTITION BY LIST (id)",
        "CREATE TABLE part PARTITION OF whole DEFAULT",
    )
    rows = pa.table({"id": [1], "j": ['{"b":1,"a":2}'], "u": ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"]})
    with pytest.raises(wb.ConnectError, match="partitions"):
        wb.copy(rows, there("part"), mode="replace")
    assert wb.copy(rows, there("part"), mode="refill").written == 1


def test_bits(connect):
    (there := connect("mysql")).sql(
        "CREATE TABLE t (b BIT(1))", "INSERT INTO t VALUES (1), (0)", "CREATE TABLE u LIKE t"
    )
    assert wb.copy(there("t"), there("u"), mode="append").written == 2


def test_a_table_that_cannot_roll_back_is_refused(connect, file):
    (there := connect("mysql")).sql("CREATE TABLE t (id INT) ENGINE = MyISAM")
    with pytest.raises(wb.ConnectError, match="InnoDB"):
        wb.copy(file("id\n1\n"), there("t"), mode="append")


@pytest.mark.parametrize("kind", DATABASES)
def test_unreadable_cells_and_flags_come_back(connect, kind, table):
    there, rows = connect(kind), table("n,day\n" + "1,2026-01-31\n" * 30 + "n/a,31st\n")
    wb.copy(wb.check(rows, [rule("n > 0")]).flagged(range(31)), there("t"))
    back = typed(wb.read(there("t")))
    assert sorted(zip(back["n"], back["day"], back["DQ_Rule_IDs"], strict=True))[-1] == ("n/a", "31st", "R1")
    assert wb.verify(rows, there("t")).same


@pytest.mark.parametrize(
    ("kind", "declared", "cell", "text", "unreadable"),
    [
        ("postgresql", "numeric", "'123456789012345678901234567890123456789012.5'", "123456789012345678901234567890123456789012.5", 0),
        ("postgresql", "numeric(5,2)", "'NaN'", "NaN", 1),
        ("postgresql", "date", "'infinity'", "infinity", 1),
        ("postgresql", "int[]", "'{1,2}'", "{1,2}", 0),
        ("postgresql", "jsonb", "'[1.10]'", "[1.10]", 0),
        ("postgresql", "char(5)", "'ab'", "ab", 0),
        ("postgresql", "point", "'(1,2)'", "(1,2)", 0),
        ("postgresql", "time", "'01:02:03.5'", "01:02:03.5", 0),
        ("postgresql", "boolean", "true", "true", 0),
        ("postgresql", "timestamptz", "'2026-01-01 09:00'", "2026-01-01 00:00:00+00", 0),
        ("mysql", "timestamp(6)", "'2026-01-01 09:00'", "2026-01-01 00:00:00+00", 0),
        ("mysql", "bigint unsigned", "18446744073709551615", "18446744073709551615", 0),
        ("mysql", "date", "'0000-00-00'", "0000-00-00", 1),
        ("mysql", "time", "'100:00:00'", "100:00:00", 1),
        ("mysql", "float", "1234567", "1234567.0", 0),
        ("mysql", "bit(3)", "5", "5", 0),
        ("mysql", "enum('a','b')", "'b'", "b", 0),
        ("sqlite", "integer", "2.5", "2.5", 1),
        ("sqlite", "integer", "'0x1F'", "0x1F", 1),
        ("sqlite", "decimal(5,1)", "1.25", "1.25", 1),
        ("sqlite", "", "7", "7", 0),
        ("duckdb", "hugeint", str(2**127 - 1), str(2**127 - 1), 0),
        ("duckdb", "int[]", "[1, 2]", "[1,2]", 0),
    ],
)  # fmt: skip
def test_no_cell_is_altered_on_the_way_in(connect, kind, declared, cell, text, unreadable):
    (there := connect(kind)).sql(f"CREATE TABLE t (c {declared})", f"INSERT INTO t VALUES ({cell}), (NULL)")
    table = wb.read(there("t"))
    assert (typed(table)["c"], table.column("c").unreadable) == ([text, None], unreadable)
    wb.copy(there("t"), there("u"))
    assert typed(wb.read(there("u")))["c"] == [text.removesuffix("+00" * (kind == "mysql")), None]


def test_times_of_day(connect):
    for kind in SQL:
        wb.copy(pa.table({"t": [time(23, 59, 59, 999999)]}), (there := connect(kind, kind))("t"))
        assert values(wb.read(there("t")))["t"] == [time(23, 59, 59, 999999)]


@pytest.mark.parametrize("kind", SQL)
def test_importing_and_checking_the_source_as_it_is_now(connect, kind, home, cli, monkeypatch):
    monkeypatch.setattr(sql_session, "BATCH_CELLS", 3)
    there = connect(kind)
    there.sql(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, total DECIMAL(10,2) NOT NULL, note VARCHAR(9))",
        "INSERT INTO orders VALUES (1, 1.5, 'a'), (2, 2, NULL), (3, 3, NULL), (4, 4, NULL)",
        "CREATE VIEW big AS SELECT id FROM orders WHERE total > 1.5",
    )
    assert cli("connections", "test", "there").code == 0
    assert there.schema in cli("connections", "list", "there", "--json").json["schemas"]
    assert cli("connections", "list", "there", there.schema, "--json").json["tables"] == ["big", "orders"]
    big, orders = cli("connections", "import", "there", there.schema, "--into", "sales", "--json").json["tables"]
    assert (big["rows"], [column["nullable"] for column in orders["columns"]]) == (3, [False, False, True])
    assert orders["columns"][1]["column_type"].replace(" ", "")[-6:] == "(10,2)"
    assert home.rulebook.read("sales.orders").declared.key == ("id",)
    home.add_rules("sales.orders", [rule("total > 0")])
    home.save_view(home.check("sales.orders"), "sales.checked")
    assert (cli("check", "sales.orders").code, home.stale("sales.checked")) == (0, [])
    there.sql("UPDATE orders SET total = -1 WHERE id = 2")
    assert (cli("check", "sales.orders", "--stored").code, cli("check", "sales.orders").code) == (0, 2)
    assert home.stale("sales.checked")
    assert "Did you mean orders" in cli("profile", there("ordrs")).err
    assert len(list((home.folder / "Tables").glob("*.parquet"))) == 4


def test_another_connections_name_is_refused(connect, home, file, cli):
    one, two = connect("sqlite", "one"), connect("duckdb", "two")
    for there in (one, two):
        wb.copy(file("a\n1\n"), there("t"))
    wb.copy(file("a\n1\n"), two("first"))
    home.connections.import_tables("one", "main")
    for command in (("connections", "import", "two", "main"), ("import", file("a\n2\n"), "--as", "MAIN.T")):
        assert "main.t is a table of the connection one" in cli(*command).err
    assert home.tables() == ["main.t"]
    assert cli("import", two("t"), "--as", "main.other").code == 0
    assert [entry.connection for entry in home.catalog.entries()] == ["two", "one"]
    home.connections.remove("one")
    assert "no connection one" in cli("profile", "main.t").err
    assert home.table("main.t").rows == 1


@pytest.mark.parametrize("kind", STORES)
def test_a_stores_folders_and_files_are_schemas_and_tables(connect, kind, home):
    there = connect(kind)
    pq.write_table(AWKWARD, "odd.parquet")
    contents = {
        "top.csv": "a\n1\n", "sales/orders.csv": "id;total\n1;1,5\n", "sales/days/1.csv": "n\n1\n",
        "sales/days/2 [b].csv": "n\n2\n", "sales/days/_SUCCESS": "", "sales/odd.parquet": Path("odd.parquet").read_bytes(),
        "sales/notes.pdf": "", "sales/days2/x.csv": "n\n3\n",
    }  # fmt: skip
    for path, content in contents.items():
        there.put(path, content)
    store = home.connections["there"]
    assert (store.schemas(), list(store.tables("there"))) == (["sales", "there"], ["top"])
    assert [table.rows for table in home.connections.import_tables("there", "sales")] == [2, 1, 3, 1]
    assert values(home.table("sales.odd"))["money"] == AWKWARD["money"].to_pylist()
    assert values(wb.read("there://sales.orders"))["total"] == [Decimal("1.5")]
    assert wb.read("there://sales/days*/?.csv").rows == 2
    assert home.current("sales.days") is home.table("sales.days")
    there.put("sales/days/3.csv", "n\n3\n")
    assert home.current("sales.days").rows == 3
    for path, words in (("sales/order.csv", "Did you mean orders.csv"), ("sales/../../x.csv", "would leave")):
        with pytest.raises(wb.WorkbenchError, match=words):
            wb.read(there(path))
    with pytest.raises(wb.ConnectError, match="would leave"):
        wb.copy("odd.parquet", there("../x.parquet"))


@pytest.mark.parametrize("kind", STORES)
def test_copies_to_and_from_a_store(connect, kind, file):
    there, names = connect(kind), {"a.csv": b"n\n1\n", "deep/b [1]*.bin": bytes(range(256)), "empty": b""}
    for name, content in names.items():
        file(content, f"out/{name}")
    done = wb.copy("out", there("in")).to_dict()
    assert (done["filesWritten"], done["dataWritten"]) == (3, 260)
    assert there.contents() == (before := {f"in/{name}": content for name, content in names.items()})
    file("n\n2\n", "out/a.csv")
    for source, target in (("out", "in"), ("out/a.csv", "in/a.parquet")):
        with pytest.raises(wb.UnverifiedError):
            wb.copy(source, there(target), damage_staged_copy=True)
    with pytest.raises(wb.WriteError, match="overwritten"):
        wb.copy(there("in/a.csv"), there("in/"))
    assert there.contents() == before
    assert "1 changed file" in repr(wb.verify("out", there("in")))
    wb.copy(there("in"), "back")
    wb.copy(there("in/a.csv"), there("a.parquet"))
    assert wb.verify(there("in"), "back").same and wb.verify("back/a.csv", there("a.parquet")).same


def test_an_upload_is_read_back_from_the_store(connect, file, monkeypatch):
    there = connect("s3")
    monkeypatch.setattr("workbench.connections.buckets.Bucket.upload", lambda self, _, path: there.put(path, "n\n2\n"))
    with pytest.raises(wb.UnverifiedError, match="read back from there"):
        wb.copy(file("n\n1\n"), there("a.csv"))
    assert there.contents() == {}


def test_addresses_that_need_no_setting_up(connect, servers, file, monkeypatch):
    s3, azure = connect("s3", "one"), connect("azure", "two")
    usual = {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": "tests", "AWS_ENDPOINT_URL": servers.s3}
    for name, value in (usual | {"AZURE_STORAGE_CONNECTION_STRING": servers.azure}).items():
        monkeypatch.setenv(name, value)
    wb.copy(file("n\n1\n"), f"s3://{s3.root}/a.csv")
    wb.copy(f"s3://{s3.root}/a.csv", f"az://{azure.root}/b.csv")
    assert azure.contents() == {"b.csv": b"n\n1\n"}


@pytest.mark.parametrize("kind", STORES)
def test_delta_tables_in_a_store(connect, kind, home, file):
    there = connect(kind)
    place = {"path": f"{there.root}/lake"} if kind == "folder" else {"store": "there", "path": "lake"}
    home.connections.add("lake", "delta", **place)
    wb.copy(file("id\n1\n2\n"), "lake://sales.t")
    wb.copy(file("id\n3\n"), "lake://sales.t", mode="replace")
    assert (home.connections["lake"].schemas(), home.connections["lake"].tables("sales")) == (
        ["sales"],
        {"t": "sales.t"},
    )
    assert values(wb.read(there("lake/sales/t"))) == {"id": [3]}  # and not the rows of the files that were replaced
    with pytest.raises(wb.ReadError, match="holds the Delta table"):
        wb.read(there("lake"))


def test_a_partitioned_delta_table_by_its_path(connect, home):
    from deltalake import DeltaTable, write_deltalake

    there = connect("delta")
    write_deltalake(path := f"{there.root}/t", pa.table({"id": [1, 2], "land": ["NO", "SE"]}), partition_by="land")
    home.import_table(path, "lake.t")
    wb.copy(pa.table({"land": ["DK"], "id": [3]}), there("t"), mode="append")
    DeltaTable(path).delete("id = 1")
    assert sorted(values(home.current("lake.t"))["land"]) == ["DK", "SE"]


@pytest.mark.parametrize("kind", some_of(["postgresql", "mysql", "sqlite", "duckdb"], 2))
def test_a_workflow_writes_all_of_its_outputs_or_none(connect, kind, home, cli):
    there, lake = connect(kind), connect("s3", "lake")
    there.sql("CREATE TABLE t (id INTEGER)", "INSERT INTO t VALUES (1), (-2)", "CREATE TABLE narrow (other INTEGER)")
    steps = [
        {"kind": "source", "path": there("t")},
        {"kind": "assert", "rules": [rule("id > 0", severity="warning")]},
        {
            "kind": "write",
            "path": there("good"),
            "mode": "replace",
            "leave_out_failing": True,
            "failing_to": there("bad"),
        },
        {"kind": "write", "path": "out.csv"},
        {"kind": "save_mv", "view": "marts.good"},
    ]
    more = {"configurations": {"cloud": {"target": "lake://exports"}}}
    broken = saved(flow(*steps, {"kind": "write", "path": there("narrow"), "mode": "append"}, **more), "broken.yaml")
    assert "has no column" in cli("run", broken, "--config", "cloud").err
    rehearsed = cli("run", saved(flow(*steps, **more)), "--config", "cloud", "--damage-staged-copy", "--json")
    assert (rehearsed.code, rehearsed.json["verifications"][0]["dataConsistencyVerification"]["InconsistentData"]) == (
        4,
        "Found",
    )
    assert (there.all_tables(), lake.contents(), home.tables()) == (["narrow", "t"], {}, [])
    done = cli("run", "trial.yaml", "--config", "cloud", "--json")
    assert (done.code, [facts["rowsCopied"] for facts in done.json["verifications"]]) == (1, [1, 1, 1, 1])
    assert (there.rows("good")[0][2], there.rows("bad")[0][-1], list(lake.contents())) == (1, -2, ["exports/out.csv"])
    assert "one of the inputs" in said(flow(steps[0], {"kind": "write", "path": there("T"), "mode": "append"}))
    assert "already a table" in said(flow(steps[0], {"kind": "write", "path": there("good")}))
    assert "no column idd" in said(flow(steps[0], {"kind": "filter", "where": "idd > 0"}))


def test_an_object_is_put_back_when_a_later_output_fails(connect, file):
    lake, there = connect("azure", "lake"), connect("postgresql")
    lake.put("a.csv", "old")
    file("old", "a.csv")
    there.sql("CREATE TABLE t (id INTEGER UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    writes = [{"kind": "write", "path": path} for path in ("a.csv", lake("a.csv"), lake("b.csv"))]
    with pytest.raises(wb.RunError, match="duplicate key"):
        wb.run(flow("t: id\n1\n1\n", *writes, {"kind": "write", "path": there("t"), "mode": "append"}))
    assert (lake.contents(), Path("a.csv").read_text()) == ({"a.csv": b"old"}, "old")


@pytest.mark.parametrize("kind", ["postgresql", "mysql", "azure", "s3"])
def test_a_secret_is_in_no_file_log_or_error(connect, kind, home, file, cli, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    there = connect(kind)
    name = there("t" if there.schema else "t.csv")
    wb.copy(file("a\n1\n"), name)
    home.import_table(name, "a.b")
    wrong = os.environ["THERE_SECRET"].replace(AZURE_KEY, "d3Jvbmcgc2VjcmV0").replace(PASSWORD, "wrong secret")
    monkeypatch.setenv("THERE_SECRET", wrong)
    if kind == "s3":  # the test's server lets any key in
        settings = home.connections.settings()["there"] | {"endpoint": f"http://127.0.0.1:{free_port()}"}
        home.connections.add("there", settings.pop("kind"), replace=True, **settings)
    with pytest.raises(wb.ConnectError) as error:
        home.current("a.b")
    stored = b"".join(path.read_bytes() for path in home.folder.rglob("*") if path.is_file()).decode(errors="replace")
    seen = "".join(
        [*traceback.format_exception(error.value), cli("connections", "test", "there").err, caplog.text, stored]
    )
    assert not any(secret in seen for secret in (PASSWORD, AZURE_KEY, "wrong secret", "d3Jvbmcgc2VjcmV0"))
    assert home.connections["there"].reason(ValueError(f"bad {wrong}")) == "bad ***"
    monkeypatch.delenv("THERE_SECRET")
    assert "environment variable THERE_SECRET" in cli("connections", "test", "there").err


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("db postgresql host=h database=d password=hunter2", "password_env"),
        ("db postgresql host=h database=d password_env=hunter2", "environment variable"),
        ("db postgresql host=me:hunter2@h database=d", "no password"),
        ("db postgresql host=h database=d options={password:\thunter2}", "options"),
        ("db s3 bucket=b endpoint=http://h/?sig=hunter2", "no password"),
        ("db postgres", "needs a kind"),
        ("../x folder path=.", "cannot be a connection's name"),
        ("files folder path=.", "cannot be a connection's name"),
        ("db mysql hots=h", "Did you mean host"),
    ],
)
def test_wrong_settings_are_refused_without_repeating_them(home, cli, given, words):
    done = cli("connections", "add", *given.split(" "))
    assert (done.code, words in done.err, "hunter2" in done.err, home.connections.names()) == (4, True, False, [])


def test_a_password_in_an_address_is_refused(cli):
    assert "hunter2" not in cli("profile", "postgresql://me:hunter2@127.0.0.1/db").err


def test_a_missing_extra_gives_its_command(connect, cli, monkeypatch):
    connect("sqlite")
    monkeypatch.setattr(connection, "find_spec", lambda name: None)
    assert "pip install '.[sqlite]'" in cli("connections", "test", "there").err


def test_connections_in_a_file_and_a_link_that_leaves_one(home, file):
    file("a\n1\n", "data/in.csv"), file("a\n1\n", "private.csv")
    Path("data/out.csv").symlink_to("../private.csv")
    file("connections:\n  Shared: {kind: folder, path: ../data}\n", "home/connections.yaml")
    assert wb.read("shared://in.csv").rows == 1
    with pytest.raises(wb.ConnectError, match="leaves the connection"):
        wb.read("shared://out.csv")
    with pytest.raises(wb.WriteError, match="one of the inputs"):
        wb.check("shared://in.csv", [rule("a > 0")]).save("data/in.csv")


def test_sql_servers_statements_are_its_own():
    """No such server runs here, so this goes only as far as what would be sent."""
    import sqlglot
    from sqlalchemy.dialects.mssql import pymssql

    class Recorder(list):
        dialect = pymssql.dialect()
        exec_driver_sql = list.append

    session = SqlServerSession(
        wb.Workspace().connections.drafted("db", "sqlserver", host="h", database="d"), sent := Recorder()
    )
    session.schemas = lambda: ["dbo"]
    session._inspect = lambda: SimpleNamespace(get_view_names=lambda schema: [])
    kinds = [types.BOOLEAN, types.STRING, types.TIMESTAMP_TZ, types.BINARY, types.decimal(9, 2)]
    session.new_table(TableRef("dbo", "t"), [NewColumn(f"a]{n}", k, True, False) for n, k in enumerate(kinds)], print)
    columns = sqlglot.parse_one(sent[0], "tsql").this.expressions
    assert [column.name for column in columns] == [f"a]{n}" for n in range(5)]
    assert [session.type_of(column.args["kind"].sql("tsql")) for column in columns] == kinds

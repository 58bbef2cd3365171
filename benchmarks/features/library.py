"""Each feature as a call in Python."""

from functools import partial

from features.bench import ALERT, SCHEDULE, TABLE, VIEW, slowest, timed

import workbench as wb


def features(bench):
    yield from of_a_file(bench)
    yield from of_a_workspace(bench)


def of_a_file(bench):
    data, flow, folder, home = bench.data, bench.flow, bench.folder, bench.home
    yield "check", lambda: wb.check(data, bench.rules).to_dict()
    result = bench.result
    yield "100 failing rows", lambda: result.rows(limit=100)
    yield "every marked cell", result.cells
    yield "causes", lambda: (result.causes("r1"), result.together())
    yield "save Parquet", lambda: result.save(folder / "out.parquet")
    yield "save CSV", lambda: result.save(folder / "out.csv")
    yield "1,000 rows to Excel", lambda: result.save(folder / "out.xlsx", rows=range(1, 1001))
    yield "profile, as HTML", lambda: wb.profile(data).save(folder / "out.html")
    yield "suggest", lambda: wb.suggest(data)
    yield "spellings", lambda: wb.clusters(result.table, "queue_1", 1)
    yield "query", lambda: wb.sql("SELECT queue_1, avg(minutes_0) FROM t GROUP BY 1", t=data)
    yield "validate", lambda: wb.validate(flow, workspace=home)
    yield "preview a step", lambda: wb.preview(flow, "data_quality", workspace=home).rows(limit=100)
    yield "workflow", lambda: wb.run(flow, workspace=home)
    yield "trace", lambda: wb.trace(flow, "r2", workspace=home)
    yield "copy", lambda: wb.copy(data, folder / f"own {bench.copy}", workspace=home)
    yield "verify", lambda: wb.verify(data, data, key=["ticket"], workspace=home)


def of_a_workspace(bench):
    home, monitoring = bench.home, bench.home.monitoring

    def correct(changes):
        return home.correct(home.review(changes, TABLE, stored=True))

    def history():
        failing = monitoring.result(monitoring.runs(TABLE)[0].id).rows(limit=100)
        return failing, monitoring.results(TABLE, "r1")

    def as_limited():
        home.team.limit(TABLE, "viewer", rows="ticket % 2 = 0", masks={"contact_2": "hash"})
        seconds = timed(lambda: home.as_role("viewer").check(TABLE, stored=True, record=False))
        home.team.lift(TABLE, "viewer")
        return seconds

    def save_view():
        return home.save_view(home.check(TABLE, record=False), VIEW)

    def compared():
        name = bench.corrected()
        return timed(lambda: home.profile(name).compare(home.profile(name, version="previous")).summary())

    def settings():
        team = home.team
        works = (
            partial(team.users.add, "first", "viewer"), partial(team.keys.create, "first"),
            partial(team.limit, TABLE, "editor", rows="ticket > 0"), partial(team.lift, TABLE, "editor"),
            partial(monitoring.schedules.add, "first", **SCHEDULE), partial(monitoring.alerts.add, "first", "webhook", **ALERT),
            partial(monitoring.schedules.remove, "first"), partial(monitoring.alerts.remove, "first"),
        )  # fmt: skip
        return slowest(works)

    # What later features need is done anyway, if it was not asked for.
    yield "import", (bring := partial(home.import_table, bench.data, TABLE))
    home.has(TABLE) or bring()
    yield "add the rules", (add := partial(home.add_rules, TABLE, bench.rules))
    home.rules(TABLE) or add()
    yield "recorded run", (check := partial(home.check, TABLE))
    monitoring.runs(TABLE) or check()
    yield "what is new", lambda: home.triage.news(TABLE)
    yield "a run's rows", history
    yield (
        "status, incidents, dashboard",
        lambda: slowest([partial(home.status, TABLE), monitoring.incidents, monitoring.dashboard]),
    )
    rows = bench.result.rows("r2", 1).index
    yield "waive", lambda: home.triage.waive(TABLE, "r2", rows=rows, reason="Known")
    yield "repairs", lambda: home.repairs(TABLE, "r2")
    yield "check under a filter and a mask", as_limited
    yield "correct a cell", lambda: correct({(1, "queue_1"): "moved"})
    yield "a returned workbook", lambda: timed(partial(correct, bench.returned(11)))
    yield "compare with the last version", compared
    yield "undo a correction", lambda: timed(partial(home.undo_corrections, bench.corrected()))
    yield "save a view", save_view
    home.has(VIEW) or save_view()
    yield "refresh a view", partial(home.refresh_view, VIEW)
    yield "users, keys, limits, schedules, alerts", settings
    home.workflows.add(bench.flow)
    home.connections.add("db", "duckdb", path=bench.folder / "db.duckdb")
    yield "copy to a database", (fill := partial(wb.copy, bench.data, "db://main.tickets", workspace=home))
    (bench.folder / "db.duckdb").exists() or fill()
    yield "import from a database", lambda: home.connections.import_tables("db", "main", into="first")

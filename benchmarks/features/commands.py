"""Each feature on the command line."""

from functools import partial

from features.bench import ALERT, SCHEDULE, TABLE, VIEW, slowest, timed


def features(bench):
    data, flow, rules = bench.data, bench.flow, ("--rules", bench.rules)
    bad_row = bench.result.rows("r3", 1).index[0]

    def command(*words):
        return partial(bench.command, *words)

    def to_excel():
        few = bench.folder / "few.yaml"
        few.write_text("rules: [{kind: range, column: ticket, min: 1000}]")
        bench.command("check", data, "--rules", few, "--out", "few.xlsx", "--rows", "failing")

    yield "check", command("check", data, *rules)
    yield "check and save", command("check", data, *rules, "--out", "flagged.parquet")
    yield "1,000 rows to Excel", to_excel
    yield "causes", command("causes", data, "r1", *rules)
    yield "profile", command("profile", data)
    yield "suggest", command("suggest", data)
    yield "validate", command("validate", flow)
    yield "workflow", command("run", flow)
    yield "trace", command("trace", flow, "r2")
    yield "copy", command("copy", data, bench.copy)
    yield "verify", command("verify", data, data, "--key", "ticket")
    yield "import", command("import", data, "--as", "other.tickets")
    yield "import from a database", command("connections", "import", "db", "main", "--into", "second")
    yield "add the rules", command("rules", "add", TABLE, bench.rules, "--replace")
    yield "gate on what is new", command("check", TABLE, "--only-new")
    yield "recorded run", command("monitor", TABLE)
    yield (
        "a run's rows",
        lambda: bench.command(
            "history", TABLE, "--run", bench.home.monitoring.runs(TABLE)[0].id, "--out", "run.parquet"
        ),
    )
    yield "waive", command("waivers", "add", TABLE, "r3", "--row", bad_row, "--reason", "Known")
    yield "list the waivers", command("waivers", "list", TABLE)
    yield "a returned workbook", lambda: timed(command("corrections", "accept", bench.returned(12), "--table", TABLE))
    yield "compare with the last version", lambda: timed(command("profile", bench.corrected(), "--since", "previous"))
    yield "undo a correction", lambda: timed(command("corrections", "undo", bench.corrected()))
    yield "refresh a view", command("refresh", VIEW)
    lists = (
        f"status {TABLE}", f"history {TABLE}", "incidents list", "incidents set 1 acknowledged", f"rules list {TABLE}",
        f"corrections list {TABLE}", "tables", "workflows", "schedules list", "alerts list", "users list",
    )  # fmt: skip
    yield "lists, the slowest", lambda: slowest(command(*words.split()) for words in lists)
    settings = (
        ("users", "add", "second", "--role", "viewer", "--no-password"), ("keys", "create", "second"),
        ("limits", "set", TABLE, "editor", "--rows", "ticket > 0"), ("limits", "remove", TABLE, "editor"),
        ("schedules", "add", "second", *map("=".join, SCHEDULE.items())),
        ("alerts", "add", "second", "webhook", *map("=".join, ALERT.items())),
    )  # fmt: skip
    yield "users, keys, limits, schedules, alerts", lambda: slowest(command(*words) for words in settings)

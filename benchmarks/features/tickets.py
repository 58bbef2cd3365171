"""The tables that the features are timed on, each with its rules and a workflow."""

import duckdb
import yaml

import workbench as wb

# Rows, columns, rules, the share of cells that are bad, and the format.
SHAPES = {
    "1k": (1_000, 10, 10, 0.01, "parquet"),
    "1M": (1_000_000, 10, 10, 0.01, "parquet"),
    "10M": (10_000_000, 10, 10, 0.01, "parquet"),
    "300-columns": (50_000, 300, 10, 0.01, "parquet"),
    "500-rules": (100_000, 10, 500, 0.01, "parquet"),
    "all-failing": (1_000_000, 10, 10, 1, "parquet"),
    "csv": (1_000_000, 10, 10, 0.01, "csv"),
    "xlsx": (50_000, 10, 10, 0.01, "xlsx"),
}
# A column of support tickets: a good cell, a bad one, and its rule. h is a hash, and n the rule's number.
COLUMNS = {
    "minutes": ("h % 600 + 1", "-1", {"kind": "range", "min": 0, "max": "{n}000"}),
    "queue": ("['desk', 'phone', 'web', 'field'][h % 4 + 1]", "'?'", {"expression": "{c} IN ('desk', 'phone', 'web', 'field', 'q{n}')"}),
    "contact": ("'user' || h % 999983 || '@example.org'", "'none'", {"kind": "pattern", "pattern": "[a-z0-9]{{1,{n}0}}@[a-z.]+"}),
    "cost": ("(h % 90000 / 100)::DECIMAL(9, 2)", "9999999", {"expression": "{c} * 2 < {n} + 2000"}),
    "opened": ("DATE '2024-01-01' + (h % 700)::INT", "DATE '1900-01-01'", {"expression": "year({c}) > 2000 - {n}"}),
}  # fmt: skip


def made(folder, rows, width, count, bad, suffix, beside=None):
    """The paths of the table, its rules and its workflow. `beside` is a table whose columns follow the tickets'."""
    kinds = [list(COLUMNS)[n % len(COLUMNS)] for n in range(width - 1)]
    cells = (
        f"CASE WHEN hash(i, {n}, 1) % 1000 < {bad * 1000} THEN {COLUMNS[kind][1]} ELSE {COLUMNS[kind][0]} END AS {kind}_{n}"
        .replace("h %", f"(hash(i, {n}) >> 1)::BIGINT %")
        for n, kind in enumerate(kinds)
    )  # fmt: skip
    tickets = duckdb.sql(f"SELECT i AS ticket, {', '.join(cells)} FROM range({rows}) AS t(i)")
    rules = [{"id": "once", "kind": "unique", "columns": ["ticket"]}]
    for n in range(1, count):
        column = f"{kinds[(n - 1) % len(kinds)]}_{(n - 1) % len(kinds)}"
        own = {k: str(v).format(c=column, n=n % 90 + 1) for k, v in COLUMNS[column.split("_")[0]][2].items()}
        rules.append({"id": f"r{n}", "category": "Validity", "column": column, **own})
    if beside:
        duckdb.register("theirs", beside.to_arrow() if suffix == "parquet" else beside.as_typed())
        tickets = tickets.query("ours", "FROM ours POSITIONAL JOIN theirs")
        rules += [rule.spec() | {"id": f"s{n}"} for n, rule in enumerate(wb.suggest(beside))]
    path = folder / f"tickets.{suffix}"
    tickets.df().to_excel(path, index=False) if suffix == "xlsx" else getattr(tickets, f"write_{suffix}")(str(path))
    (folder / "rules.yaml").write_text(yaml.safe_dump({"key": ["ticket"], "rules": rules}))
    steps = [
        {"kind": "source", "path": path.name},
        {"kind": "case", "columns": ["queue_1"], "to": "lower"},
        {"kind": "data_quality", "rules_file": "rules.yaml"},
        {"kind": "write", "path": "good.parquet", "leave_out_failing": True, "failing_to": "bad.parquet"},
    ]
    (folder / "flow.yaml").write_text(yaml.safe_dump({"name": "flow", "steps": steps}))
    return path, folder / "rules.yaml", folder / "flow.yaml"


def made_around(folder, path):
    """For a file of one's own: its columns, with the rules suggested for them, after six that the features act on."""
    table, suffix = wb.read(path), path.suffix.lower()[1:]
    return made(folder, table.rows, 6, 6, 0.01, suffix if suffix in ("parquet", "xlsx") else "csv", table)

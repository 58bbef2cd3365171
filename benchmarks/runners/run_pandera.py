"""pandera on Polars with lazy=True, which gathers every failure with its row index."""

import pandera.polars as pa
import polars as pl
from common import RULES, Counts, Files, Rule, main
from pandera.errors import SchemaErrors
from polars_rules import customer_ids, passes


def check(rule: Rule, customers: pl.Series) -> pa.Check:
    expr = passes(rule, customers)
    return pa.Check(lambda data: data.lazyframe.select(expr), name=rule.id, error=rule.id, ignore_na=False)


def validate(files: Files) -> tuple[pl.DataFrame, pl.DataFrame]:
    orders, customers = pl.read_parquet(files.orders), customer_ids(files)
    columns = {
        name: pa.Column(nullable=True, checks=[check(rule, customers) for rule in RULES if rule.column == name])
        for name in {rule.column for rule in RULES}
    }
    try:
        pa.DataFrameSchema(columns).validate(orders, lazy=True)
    except SchemaErrors as errors:
        return orders, errors.failure_cases.select("check", "index")
    return orders, pl.DataFrame(schema={"check": pl.String, "index": pl.Int32})


def failed(cases: pl.DataFrame) -> Counts:
    return {rule.id: 0 for rule in RULES} | dict(cases["check"].value_counts().iter_rows())


def counts(files: Files) -> Counts:
    return failed(validate(files)[1])


def flags(files: Files) -> Counts:
    orders, cases = validate(files)
    bits = {rule.id: 1 << n for n, rule in enumerate(RULES)}
    hits = cases.group_by("index").agg(pl.col("check").replace_strict(bits, return_dtype=pl.Int32).sum())
    mask = pl.zeros(len(orders), pl.Int32, eager=True).scatter(hits["index"], hits["check"])
    orders.with_columns(failed_mask=mask).write_parquet(files.output, compression="snappy")
    return failed(cases)


if __name__ == "__main__":
    main(counts=counts, flags=flags)

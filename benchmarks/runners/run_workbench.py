"""workbench, through its public interface."""

from common import RULES, Counts, Files, Rule, main

import workbench as wb


def spec(rule: Rule) -> dict[str, object]:
    if rule.kind == "unique":
        return {"id": rule.id, "kind": "unique", "columns": rule.columns}
    if rule.kind == "foreign_key":
        other = {"table": rule.params["table"], "keys": [rule.params["column"]]}
        return {"id": rule.id, "kind": "exists", "columns": rule.columns, **other}
    return {"id": rule.id, "category": "Validity", "column": rule.column, "expression": rule.spark_sql}


def failed(result: wb.Result) -> Counts:
    return {outcome.rule.id: outcome.failed for outcome in result.outcomes if outcome.ran}


def checked(files: Files) -> wb.Result:
    return wb.check(files.orders, [spec(rule) for rule in RULES], {"customers": files.customers})


def counts(files: Files) -> Counts:
    return failed(checked(files))


def flags(files: Files) -> Counts:
    (result := checked(files)).save(files.output)
    return failed(result)


def authoring(files: Files) -> Counts:
    orders, tables = wb.read(files.orders), {"customers": wb.read(files.customers)}
    for n, newest in enumerate(RULES, start=1):
        result = wb.check(orders, [spec(rule) for rule in RULES[:n]], tables)
        result.summary()
        result.rows(rule=newest.id, limit=100)
    return failed(result)


def statistics(files: Files) -> Counts:
    return {column.name: column.distinct for column in wb.profile(files.orders, brief=True)}


def profile(files: Files) -> Counts:
    return {"findings": len(wb.profile(files.orders).to_dict()["findings"])}


if __name__ == "__main__":
    main(counts=counts, flags=flags, authoring=authoring, statistics=statistics, profile=profile)

"""Stages every output of a run, and then publishes all of them or none."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pyroaring import FrozenBitMap

from workbench.connections.registry import Place
from workbench.core.errors import FlowError
from workbench.core.jobs import checkpoint
from workbench.core.table import REASONS, RULE_IDS, VIOLATIONS, GivenTables, Note
from workbench.core.verification import Checking, Verification
from workbench.core.words import counted
from workbench.flows.validation import tables_read
from workbench.flows.walk import Done
from workbench.flows.work import Output, Setting, View
from workbench.rules.limits import name_of
from workbench.sources.query import run_query
from workbench.sources.table import Table
from workbench.targets.delivery import data_read


def publish(steps: list[Done], setting: Setting, completed: Callable[[], Any]) -> None:
    """`completed` gives the run as it will then be, which is recorded together with the views."""
    outputs = [(step, output) for step in steps for output in step.work.outputs]
    verified = [output for _, output in outputs if output.checking.verify]
    if setting.damage and not verified:
        raise FlowError("No output of this run is verified, so there is nothing to rehearse.")
    views = []
    with setting.home.delivery(setting, for_views=any(isinstance(o.target, str) for _, o in outputs)) as delivery:
        for step, output in outputs:
            checkpoint(f"Writing {output.target}")
            data, target = output.data, output.target
            checking = replace(output.checking, damage=setting.damage and output is verified[0])
            facts = Verification(step.node.name, str(target), read=data.table.rows, data_read=data_read(data.table))
            step.work.verifications.append(facts)
            if isinstance(target, str) or str(target).lower().endswith(".xlsx"):
                output = replace(output, data=(data := replace(data, table=data.table.here())))
            if isinstance(target, str):
                result, sql = data.result(setting.clock), {tag.outcome.rule.id: tag.sql for tag in data.tags}
                views.append(View(target, _as_saved(output, setting), result, sql, checking, facts))
                continue
            place = output.place(setting.home.connections)
            if data.tags and output.flags and place.path.lower().endswith(".xlsx"):
                delivery.rows_in_file(facts, place, partial(_report, output, place, setting, checking), checking)
            else:
                delivery.rows(facts, _as_saved(output, setting), place, checking, mode=output.mode, exact=output.exact)
            delivery.log(facts)
            step.work.notes += [note.replace("--exact", "exact: true") for note in facts.notes]
        with setting.home.saving(views, tables_read(steps), setting, delivery.batch.claim.id, completed):
            delivery.publish()


def _report(output: Output, target: Place, setting: Setting, checking: Checking, staged: Path) -> list[Note]:
    from workbench.reports.workbook import write_report

    # Under a name of its own, so that its rows are never taken back as those of the table that they came from.
    table = output.data.table.changed(name=Path(target.path).stem.replace(".", " "))
    result = replace(output.data, table=table).result(setting.clock, setting.flag_name)
    return write_report(result, FrozenBitMap(range(table.rows)), f"all {counted(table.rows, 'row')}", staged, checking)


def _as_saved(output: Output, setting: Setting) -> Table:
    data, name = output.data, setting.flag_name
    if not (data.tags and output.flags):
        return data.own
    flags = [
        f"{VIOLATIONS} AS {name_of(name)}",
        RULE_IDS,
        *[f"array_join({REASONS}, '; ') AS {REASONS}"] * output.with_reasons,
    ]
    own = (f"{name_of(old)} AS {name_of(old + '_Previous' * (old.lower() == name.lower()))}" for old in data.names)
    query = f"SELECT {', '.join([*flags, *own])} FROM input"
    return run_query(query, GivenTables({"input": data.table}), setting.clock, row_by_row=True)

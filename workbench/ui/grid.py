"""The grid: one page of text, with what is needed to highlight it."""

import json
from collections.abc import Mapping
from itertools import count
from typing import Any

import param

from workbench.core.readings import READING_TYPES, Reading
from workbench.core.table import VIOLATIONS, Column
from workbench.core.types import STRING
from workbench.profiling.facts import ColumnProfile
from workbench.profiling.figures import bar_label
from workbench.reports.nodes import styles
from workbench.rules.browse import PAGE_ROWS, Page
from workbench.rules.filters import TESTS, Picked
from workbench.sources.edits import can_edit
from workbench.sources.table import Table
from workbench.ui.browsing import Browsing
from workbench.ui.components import Component, Handler, web
from workbench.ui.typed_cells import TypedCells

SHOWN_CHARACTERS = 2_000
TOP_VALUES = 8


class Grid(Component):
    # As JSON, which Bokeh sends far sooner than nested lists.
    page = param.String("{}")
    glances = param.String("[]")
    typed = param.String("{}")

    _esm = web("dom.js", "cells.js", "columns.js", "typing.js", "grid.js")
    _stylesheets = [styles("base.css"), web("grid.css")]

    def __init__(
        self,
        browsing: Browsing,
        set_reading: Handler | None = None,
        typed: TypedCells | None = None,
        *,
        flags: bool | None = True,
        actions: Mapping[str, Handler] | None = None,
        **params: Any,
    ) -> None:
        """With `flags` None, only rows that have been checked get that column.

        `actions` are what the card of a violation offers: repair, explain, waive, trace.
        """

        async def only_rule(id: str) -> None:
            await browsing.only(rule_ids=(id,))

        handlers: dict[str, Handler] = {
            "turn": browsing.turn,
            "sort": browsing.sort,
            "value": browsing.filter_values,
            "rule": only_rule,
        }
        handlers |= ({"reading": set_reading} if set_reading else {}) | ({"type": typed.type} if typed else {})
        super().__init__({**handlers, **(actions or {})}, **params)
        self._typed, self._turns = typed, count()  # so that the same cells are sent again, to set the page right
        if typed:
            typed.param.watch(self._show_typed, "cells")
        self._browsing, self._flags, self._editable = browsing, flags, set_reading is not None
        browsing.param.watch(self._show_page, ["page", "result", "checked", "selection"])
        browsing.param.watch(self._show_glances, "glances")

    def _show_page(self, *_: object) -> None:
        browsing = self._browsing
        table, selection = browsing.result.table, browsing.selection
        page: Page = browsing.page
        positions = {name: n for n, name in enumerate(table.names)}
        outcomes = browsing.result.outcomes
        failed = {number: outcomes[number] for found in page.violations for number, _ in found}
        rules = {
            number: {"id": o.rule.id, "description": o.rule.wording, "category": o.rule.category,
                     "severity": o.rule.severity, "level": o.rule.level,
                     "columns": [positions[name] for name in o.marked]}
            for number, o in failed.items()
        }  # fmt: skip
        chosen = [o for o in outcomes if selection.rule_ids and selection.takes(o) and o.failing]
        marked = [name for o in chosen for name in o.marked]
        marked += [wanted.column for wanted in selection.values if isinstance(wanted, Picked) and wanted.column]
        violations = [
            [(n, _shortened(message), row in outcomes[n].waivers, outcomes[n].notes(row)) for n, message in found]
            for row, found in zip(page.rows, page.violations, strict=True)
        ]
        version, changes = browsing.changes
        earlier = changes.earlier(page.rows) if changes and version == table.version else {}
        marked += [name for _, name in earlier]
        content = {
            "was": {f"{row},{positions[name]}": _shortened(text) for (row, name), text in earlier.items()},
            "actions": list(self._handlers),
            "can_waive": bool(self._typed and self._typed.can_waive),
            "version": table.version,
            "name": table.name, "table_rows": table.rows, "checked": browsing.checked,
            "flags": browsing.checked if self._flags is None else self._flags,
            "flags_name": VIOLATIONS, "columns": [self._column(table, column) for column in table.columns],
            "start": page.start, "total": page.total, "size": PAGE_ROWS, "longest": SHOWN_CHARACTERS,
            "rows": page.rows, "lines": page.lines,
            "place": "Sheet row" if "sheets" in table.origin.found else "Line",
            "cells": [[_shortened(text) for text in column] for column in page.cells], "unreadable": page.unreadable,
            "rules": rules, "violations": violations,
            "marked": [positions[name] for name in marked[:1]],
            "sort": selection.sort, "descending": selection.descending,
            "filtered": [wanted.column for wanted in selection.values], "tests": TESTS, "types": READING_TYPES,
        }  # fmt: skip
        self.page = json.dumps(content)

    def _column(self, table: Table, column: Column) -> dict[str, Any]:
        has_text = column.reading is not None or (column.type == STRING and column.text_at is None)
        return {
            "name": column.name,
            "type": column.label,
            "editable": bool(self._typed and self._typed.allowed and can_edit(column)),
            "numeric": column.type.is_number,
            "undecided": column.undecided,
            "unreadable": column.unreadable,
            "reading": (column.reading or Reading()).spec()
            if has_text and self._editable and not table.origin.inputs
            else None,
            "own": (table.origin.options.own_reading(column.name) or Reading()).spec(),
        }

    def _show_typed(self, *_: object) -> None:
        assert self._typed is not None
        cells = {f"{row},{name}": text for (row, name), text in self._typed.cells.items()}
        self.typed = json.dumps({"cells": cells, "unsaved": self._typed.any, "turn": next(self._turns)})

    def _show_glances(self, *_: object) -> None:
        self.glances = json.dumps([_glance(found) for found in self._browsing.glances.values()])


def _glance(found: ColumnProfile) -> dict[str, Any]:
    if spread := bool(found.histogram) and found.distinct > TOP_VALUES:
        bars = [(bar_label(bar, found), bar[2]) for bar in found.histogram]
    else:
        common = sorted(dict(found.most_common + found.unreadable_values).items(), key=lambda pair: -pair[1])
        bars = [(str(value)[:SHOWN_CHARACTERS], rows) for value, rows in common[:TOP_VALUES]]
    return {"name": found.name, "blank": found.blank, "distinct": found.distinct, "bars": bars, "is_histogram": spread}


def _shortened(text: str | None) -> str | None:
    if text is None or len(text) <= SHOWN_CHARACTERS:
        return text
    return f"{text[:SHOWN_CHARACTERS]}… ({len(text) - SHOWN_CHARACTERS:,} more characters)"

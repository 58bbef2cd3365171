"""A check as a workbook for the owner of the data: what is wrong, where and why, in cells that can be corrected."""

from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

import numpy as np
from openpyxl.worksheet.datavalidation import DataValidation
from pyroaring import FrozenBitMap

from workbench.core.jobs import checkpoint
from workbench.core.storage import Numbers
from workbench.core.table import EXPORT_SHEET, REASONS, ROW, RULE_IDS, VIOLATIONS, Note
from workbench.core.types import TIMESTAMP_TZ
from workbench.core.verification import Checking
from workbench.core.words import counted, listing
from workbench.reports import workbook_sheets
from workbench.reports.export_record import Export, packed
from workbench.reports.workbook_sheets import FILLS
from workbench.rules import flags
from workbench.rules.messages import violations_in
from workbench.rules.outcome import Outcome
from workbench.rules.result import Result
from workbench.rules.severity import LEVELS
from workbench.sources.anchors import anchors_of, own_columns
from workbench.sources.row_sets import numbers
from workbench.sources.table import Table
from workbench.targets.excel import Book, Sheet, SheetList, add_table, in_small_pieces, widths_of, workbook
from workbench.targets.excel_cells import Cell, excel_cells, has_finer_times, number_formats

MOST_NOTES = 1_000
"""LibreOffice opens a workbook with 5,000 seven times more slowly than one with none."""
_FILLS = {"waived": workbook_sheets.WAIVED_FILL} | {level: FILLS[level] for level in LEVELS}
_FLAGS = (VIOLATIONS, RULE_IDS, REASONS)
_LISTED = {"Row": 9, "Column": 20, "Value": 24, "Rule": 9, "Category": 15, "Severity": 11, "Reason": 70}


def write_report(
    result: Result, rows: FrozenBitMap, which: str, path: Path, checking: Checking | None = None
) -> list[Note]:
    """`which` says in words what the rows are."""
    wanted = numbers(rows).astype(np.int64)
    table = result.table if len(rows) == result.table.rows else result.table.subset(wanted)
    with workbook(path, checking) as book:
        summary = workbook_sheets.summary_sheet(book)
        data = _Data(book, result, rows, table)
        done, anchors = 0, anchors_of(result.table, wanted, result.declared.key)
        for piece in in_small_pieces(table.pieces()):
            checkpoint("Writing the workbook", done / max(len(rows), 1))
            own = slice(done, done := done + piece.rows)
            data.add(piece, wanted[own], anchors[own])
        workbook_sheets.add_rules(book, result)
        workbook_sheets.add_profile(book, table, whole=table is result.table)
        if rows >= result.failing:  # or they would show rows that were meant to be left out
            for n, outcome in enumerate(o for o in result.outcomes if o.found and o.failed and not o.marked):
                assert outcome.found is not None
                add_table(book, f"Query {n + 1}", outcome.found.pieces())
                book.notes.append(Note("query", f"The rows that {outcome.name} found are on the sheet Query {n + 1}."))
        data.guard_violations()
        book.notes += data.notes()
        book.finish_lists()
        workbook_sheets.fill_summary(book, summary, result, rows, which)
        book.raw.move_sheet(EXPORT_SHEET, len(book.raw.worksheets))
    return book.notes


class _Data:
    """The sheets that grow with the rows: the data, the violations, and the record of what went out."""

    def __init__(self, book: Book, result: Result, rows: FrozenBitMap, table: Table) -> None:
        self._book, self._result, self._table = book, result, table
        self._places = {name: n + len(_FLAGS) for n, name in enumerate(table.names)}
        self._forms = ["0", "@", "@", *number_formats(table)]
        self._plain = [*map(book.style, self._forms), book.style("0", colour="808080")]
        headers = list(flags.renamed(table).values())
        self._data = SheetList(
            book, "Data", [result.flag_name, *_FLAGS[1:], *headers, ROW], [16, 15, 48, *widths_of(table), 11], frozen=2
        )
        self._violations = SheetList(book, "Violations", list(_LISTED), list(_LISTED.values()))
        self._record = Sheet(book, EXPORT_SHEET, [9] * 4_000)
        self._record.raw.column_dimensions.clear()
        self._record.raw.sheet_state = "veryHidden"
        export = Export(
            result.table.name, table.names, headers, list(own_columns(table)), list(result.declared.key), uuid4().hex
        )
        self._record.append(export.cells())
        self._noted_until = _last_noted_rows(result.outcomes, rows)
        self._bad_cells = self._notes = 0

    def add(self, piece: Table, rows: Numbers, anchors: Numbers) -> None:
        result, columns = self._result, [self._data.fitted(cells) for cells in excel_cells(piece)]
        if len(rows):
            self._record.append(packed(rows, anchors, columns))
        bad = np.flatnonzero([row in result.failing for row in rows.tolist()])
        typed = piece.pick(bad).as_typed().to_pydict()
        found = violations_in(result.table, result.outcomes, rows[bad].tolist(), typed)
        among_bad = {at: n for n, at in enumerate(bad.tolist())}
        for at, (row, values) in enumerate(zip(rows.tolist(), zip(*columns, strict=True), strict=True)):
            if (n := among_bad.get(at)) is None:
                self._data.append((0, None, None, *values, row + 1), self._plain)
            else:
                self._add_failing(row, values, found[n], {name: cells[n] for name, cells in typed.items()})

    def _add_failing(
        self, row: int, values: tuple[Cell, ...], found: list[tuple[int, str]], typed: dict[str, str | None]
    ) -> None:
        worst: dict[int, int] = {}
        about: dict[int, list[str]] = {}
        ids, reasons, noted = dict[str, None](), [], set[int]()
        number_style, text = self._plain[:2]
        for number, message in found:
            outcome = self._result.outcomes[number]
            rule, word = outcome.rule, "waived" if row in outcome.waivers else outcome.rule.severity
            level = list(_FILLS).index(word)
            reason = rule.wording + f" ({outcome.target})" * bool(outcome.target and rule.description)
            reason += f": {message}" * bool(message) + f" ({outcome.waivers.get(row)})" * (word == "waived")
            ids[rule.id], worst[0] = None, max(worst.get(0, 0), level)
            reasons.append(f"{rule.id}: {reason}")
            for name in outcome.marked or ("",):
                listed: list[Cell] = [row + 1, name, typed.get(name), rule.id, rule.category, word, reason]
                fill = self._book.style("@", fill=_FILLS[word])
                self._violations.append(self._violations.fitted(listed), (number_style, *[text] * 4, fill, text))
                if place := self._places.get(name):
                    worst[place] = max(worst.get(place, 0), level)
                    about.setdefault(place, []).append(f"{rule.id} ({rule.category}, {word})\n{reason}")
                    noted |= {place} if row <= self._noted_until[number] else set()
        styles = list(self._plain)
        for place, level in worst.items():
            styles[place] = self._book.style(self._forms[place], fill=list(_FILLS.values())[level])
        notes = {place: "\n\n".join(about[place]) for place in sorted(noted)[: MOST_NOTES - self._notes]}
        self._bad_cells, self._notes = self._bad_cells + len(about), self._notes + len(notes)
        flagged = self._data.fitted([len(ids), ",".join(ids), " | ".join(reasons)])
        self._data.append((*flagged, *values, row + 1), styles, notes)

    def guard_violations(self) -> None:
        """That sheet looks like a list of things to do, but nothing that is typed there would come back."""
        for sheet in self._violations.sheets:
            guard = DataValidation("custom", formula1="FALSE", showErrorMessage=True, sqref=f"A2:G{sheet.rows + 1}")
            guard.errorTitle, guard.error = "Not here", f"Correct it on the sheet Data, in the row with this {ROW}."
            sheet.raw.data_validations.append(guard)

    def notes(self) -> Iterator[Note]:
        if self._notes < self._bad_cells:
            yield Note(
                "notes",
                f"Only {self._notes:,} of the {counted(self._bad_cells, 'bad cell')} have a note, since more would "
                f"make the workbook slow. All are filled, and {REASONS} and the sheet Violations give every reason.",
            )
        if fine := [column.name for column in self._table.columns if has_finer_times(self._table, column)]:
            yield Note("times", f"Excel keeps milliseconds, so the finer digits in {listing(fine)} are left out.")
        if zoned := [column.name for column in self._table.columns if column.type == TIMESTAMP_TZ]:
            yield Note("zones", f"The times in {listing(zoned)} are in UTC.")


def _last_noted_rows(outcomes: tuple[Outcome, ...], rows: FrozenBitMap) -> list[int]:
    """The notes are shared out, so that a rule that fails everywhere does not use them all up."""
    failing, left = [outcome.failing & rows for outcome in outcomes], MOST_NOTES
    last = [-1] * len(outcomes)
    waiting = sorted((n for n, own in enumerate(failing) if own and outcomes[n].marked), key=lambda n: len(failing[n]))
    for done, n in enumerate(waiting):
        width = len(outcomes[n].marked)
        share = min(len(failing[n]), max(left // (len(waiting) - done) // width, 1))
        last[n], left = failing[n][share - 1], left - share * width
    return last

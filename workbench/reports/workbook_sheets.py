"""The sheets of an exported workbook that say what it is about: the summary, the rules and the profile."""

from collections.abc import Iterator
from itertools import repeat
from textwrap import wrap

from openpyxl.chart import BarChart, Reference
from pyroaring import FrozenBitMap

from workbench.core.table import EXPORT_SHEET, REASONS, ROW
from workbench.core.words import counted, percent
from workbench.profiling.facts import Scalar
from workbench.profiling.figures import shown
from workbench.profiling.profile import profile
from workbench.rules.outcome import Outcome
from workbench.rules.result import Result
from workbench.rules.rule_csv import rule_sql
from workbench.rules.severity import EXECUTION_ERROR, LEVELS
from workbench.sources.table import Table
from workbench.targets.excel import Book, Sheet, SheetList
from workbench.targets.excel_cells import Cell

FILLS = {"warning": "FFEB9C", "error": "FFC7CE", "fatal": "E6B8F0", "valid": "C6EFCE", EXECUTION_ERROR: "FFC7CE"}
WAIVED_FILL = "E4E7EC"
CHARTED_RULES = 20
_COUNTS = {
    "Rule": 19,
    "What a good row is like": 52,
    "Category": 15,
    "Result": 13,
    "Failed": 11,
    "Waived": 10,
    "Passed": 11,
    "Blank": 10,
    "Left out": 10,
    "Remarks": 40,
}
_SHEETS = {
    "Data": "The rows. Bad cells are filled, and the reasons come first.",
    "Violations": f"A line for each bad cell and each rule that it fails. Its Row is {ROW} on the sheet Data.",
    "Rules": "What was checked.",
    "Profile": "What each column holds.",
}


def summary_sheet(book: Book) -> Sheet:
    sheet = Sheet(book, "Summary", list(_COUNTS.values()))
    sheet.raw.sheet_view.showGridLines = False
    return sheet


def fill_summary(book: Book, sheet: Sheet, result: Result, rows: FrozenBitMap, which: str) -> None:
    bold, text = book.style("@", bold=True), book.style("@")

    def line(label: str, value: Cell, about: str = "", style: int = text) -> None:
        sheet.append([label, value, about or None], [bold, style, book.style("@", colour="5B6675")])

    def section(title: str) -> None:
        sheet.append([])
        sheet.make_room([], 20)
        sheet.append([title], [book.style("@", bold=True, size=13)])

    sheet.make_room([], 26)
    sheet.append([f"Data quality of {result.table.name}"], [book.style("@", bold=True, size=16)])
    sheet.append([f"Checked on {result.clock.now:%Y-%m-%d at %H:%M} UTC. This workbook has {which}."], [text])
    sheet.append([])
    gap = "" if result.complete else " Incomplete: not every rule ran."
    share, whole = book.style("0.0%", align="left"), book.style("#,##0", align="left")
    line(
        "Result",
        result.highest_severity,
        f"The worst of any rule.{gap}",
        book.style("@", fill=FILLS[result.highest_severity]),
    )
    line(
        "Rows",
        result.table.rows,
        "In the whole table, as are the other figures here." * (len(rows) < result.table.rows),
        whole,
    )
    line(
        "Failing rows",
        result.failed_rows,
        f"Of these, {result.waived_rows:,} waived." * bool(result.waived_rows),
        whole,
    )
    for label, score, about in (
        ("Row score", result.row_score, "Rows that fail no rule."),
        ("KPI", result.kpi, "Rules that are valid, or only warn."),
    ):
        # Rounded as everywhere else, and so never to 100% unless it is that.
        line(label, score and float(percent(score)[:-1]) / 100, about + gap, share)

    section("Sheets")
    for title in book.raw.sheetnames:
        if title not in (sheet.title, EXPORT_SHEET):
            about = _SHEETS.get(title, "The rows that a query found." if title.startswith("Query") else "Continued.")
            sheet.append([title, about], [book.style("@", colour="2458C6", bold=True), text])
            sheet.link(0, title)

    section("How to read it")
    for level, meaning in zip(
        LEVELS, ("Worth a look", "Wrong", "Wrong, and the data must not be used as it is"), strict=True
    ):
        sheet.append([level, meaning], [book.style("@", fill=FILLS[level]), text])
    if any(outcome.waived for outcome in result.outcomes):
        sheet.append(["waived", "Known, and accepted"], [book.style("@", fill=WAIVED_FILL), text])
    for sentence in _guidance(book, result):
        for part in wrap(sentence, 170, subsequent_indent="    "):
            sheet.append([part], [text])

    section("Rules")
    _counts(book, sheet, result)


def _guidance(book: Book, result: Result) -> Iterator[str]:
    yield f"Point at a filled cell for a note on why it is bad. The column {REASONS} always has all of a row's reasons."
    yield "To correct a cell, type over it on the sheet Data, and send this file back."
    yield f"You may sort and filter whole rows, but leave the last column, {ROW}, as it is."
    # A lapsed correction is the analyst's business, and may be of a row that is not going out.
    yield from (note.message for note in (*book.notes, *result.notes) if note.kind != "lapsed")


def _remarks(outcome: Outcome) -> str:
    bad = [group.label for group in outcome.groups if group.status != "valid"]
    found = f"Found {outcome.value}." if outcome.value is not None else ""
    return " ".join(filter(None, (found, f"It fails in {counted(len(bad), 'group')}." * bool(bad), outcome.message)))[
        :1_000
    ]


def _counts(book: Book, sheet: Sheet, result: Result) -> None:
    """The rules that fail most come first, and so the chart has those."""
    right = book.style("@", fill="16233F", colour="FFFFFF", bold=True, align="right")
    sheet.append(_COUNTS, [*[book.heading] * 4, *[right] * 5, book.heading])
    top, outcomes = sheet.rows, sorted(result.outcomes, key=lambda outcome: (outcome.ran, -outcome.failed))
    wrapped = book.style("@", wrap=True)
    for o in outcomes:
        counts = [o.failed, o.waived, o.passed, o.blank, o.filtered] if o.ran else [None] * 5
        words = [o.name, o.rule.wording[:1_000], o.rule.category, o.status if o.ran else "did not run"]
        styles = [wrapped, wrapped, wrapped, book.style("@", fill=FILLS[o.status]), *[book.style("#,##0")] * 5, wrapped]
        values: list[Cell] = [*words, *counts, _remarks(o) or None]
        sheet.make_room(values)
        sheet.append(values, styles)
    first = top + 1 + sum(not outcome.ran for outcome in outcomes)
    if charted := min(sum(outcome.failed > 0 for outcome in outcomes), CHARTED_RULES):
        chart = BarChart(barDir="bar", gapWidth=50, varyColors=False)
        chart.add_data(Reference(sheet.raw, 5, first, 5, first + charted - 1))
        chart.set_categories(Reference(sheet.raw, 1, first, 1, first + charted - 1))
        chart.title, chart.legend = "Failures by rule", None
        chart.title.overlay = chart.x_axis.delete = chart.y_axis.delete = False
        chart.x_axis.scaling.orientation, chart.y_axis.crosses, chart.y_axis.scaling.min = "maxMin", "max", 0
        chart.series[0].graphicalProperties.solidFill = "5585E0"
        chart.width, chart.height = 14.5, 7.6
        sheet.raw.add_chart(chart, "F3")


def add_rules(book: Book, result: Result) -> None:
    names = {
        "Rule": 10,
        "What a good row is like": 46,
        "Category": 15,
        "Severity": 11,
        "Columns": 22,
        "Failures allowed": 19,
        "Owner": 14,
        "Active": 10,
        "In Spark SQL": 80,
    }
    listed = SheetList(book, "Rules", list(names), list(names.values()))
    for rule in result.rules:
        marked = dict.fromkeys(name for o in result.outcomes if o.rule.id == rule.id for name in o.marked)
        allowed = ", ".join(f"{level} above {limit}" for level, limit in rule.thresholds.items())
        about = [rule.id, rule.wording, rule.category, rule.severity, ", ".join(marked), allowed, rule.owner]
        sql = rule_sql(rule, result.table, result.declared)
        listed.append_wrapped([*about, "yes" if rule.active else "no", sql], repeat(book.style("@", wrap=True)))


def add_profile(book: Book, table: Table, *, whole: bool) -> None:
    """Only of the rows that go out, or its values would tell of the others."""
    found = profile(table)
    names = {
        "Column": 22, "Type": 18, "Blank": 10, "Unreadable": 14, "Distinct": 12, "Minimum": 19, "Median": 19,
        "Maximum": 19, "Mean": 19, "Most common": 40, "Findings" + ", in these rows" * (not whole): 70,
    }  # fmt: skip
    listed = SheetList(book, "Profile", list(names), list(names.values()), frozen=1)
    wrapped, count, size = book.style("@", wrap=True), book.style("#,##0"), book.style(align="right")

    def figure(value: Scalar | None) -> Cell:
        if isinstance(value, int | float) and 1e-300 < abs(value or 1) < 1e15:
            return float(f"{value:.7g}") if isinstance(value, float) else value
        return None if value is None else shown(value, plain=True)[:200]

    for c in found:
        common = ", ".join(
            f"{str(value)[:30]} ({percent(rows / c.rows)})" for value, rows in c.most_common[:3] if rows > 1
        )
        findings = "\n".join(finding.message for finding in found.findings if finding.column == c.name)
        sizes = map(figure, (c.min, c.quantiles.get("50%"), c.max, c.mean))
        kind = c.type + f" ({c.semantic})" * bool(c.semantic)
        listed.append_wrapped(
            [c.name, kind, c.blank, c.unreadable, c.distinct, *sizes, common, findings],
            [wrapped, wrapped, *[count] * 3, *[size] * 4, wrapped, wrapped],
        )

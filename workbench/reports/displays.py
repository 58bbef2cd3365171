"""Results, profiles and suggestions as small pieces of HTML for a notebook.

Styles are inline and reasons are titles, since a saved notebook that is not trusted loses scripts and style sheets.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from workbench.core.table import VIOLATIONS
from workbench.core.words import counted, percent
from workbench.profiling.facts import ColumnProfile
from workbench.profiling.figures import bar_label, quoted, shown
from workbench.reports.nodes import Child, Node, el, to_html
from workbench.reports.profile_parts import has_histogram, visible
from workbench.rules.messages import violations_in
from workbench.rules.outcome import Outcome
from workbench.rules.result import Result
from workbench.rules.severity import LEVELS

if TYPE_CHECKING:
    from workbench.profiling.profile import Profile
    from workbench.profiling.suggestions import Suggestions

ROWS, COLUMNS, LINES, FINDINGS = 10, 20, 40, 8
# See-through, so that they suit a light page and a dark one.
_FILLS = {
    "valid": "40,160,90", "warning": "235,170,30", "error": "225,60,75", "fatal": "165,70,205", "info": "80,130,225",
    "execution_error": "225,60,75",
}  # fmt: skip
_SIGNS = {"warning": "△", "error": "✕", "fatal": "⬣"}


def _page(*children: Child) -> str:
    # MathJax would typeset whatever stands between two dollar signs.
    return to_html(el(".workbench.tex2jax_ignore.mathjax_ignore", children, style="font-size:13px;overflow-x:auto"))


def _cell(*content: Child, tone: str = "", title: str | None = None, right: bool = False, tag: str = "td") -> Node:
    fill = f";background-color:rgba({_FILLS[tone]},0.25)" if tone else ""
    return el(tag, content, title=title, style=f"text-align:{'right' if right else 'left'};padding:2px 8px{fill}")


def _count(rows: int | None, tone: str = "") -> Node:
    return _cell("" if rows is None else f"{rows:,}", tone=tone if rows else "", right=True)


def _table(names: Iterable[str], lines: Iterable[Iterable[Child]], right: Iterable[str] = ()) -> Node:
    head = el("tr", (_cell(name, tag="th", right=name in right) for name in names))
    return el(
        "table",
        el("thead", head),
        el("tbody", (el("tr", line) for line in lines)),
        style="margin:6px 0;table-layout:auto",
    )


def _aside(text: str) -> Node:
    return el("", text, style="opacity:0.7")


def _more(total: int, most: int, what: str, where: str) -> Node | None:
    return _aside(f"The first {most} of {total:,} {what}. {where} has all of them.") if total > most else None


def result_html(result: Result) -> str:
    has_waived = any(outcome.waived for outcome in result.outcomes)

    def line(o: Outcome) -> list[Node]:
        about = [
            o.rule.wording[:200],
            *(_aside(text[:300]) for text in (o.value and f"Found {o.value}", o.message) if text),
        ]
        counts = (
            _count(n if o.ran else None) for n in (o.failed, *[o.waived] * has_waived, o.passed, o.blank, o.filtered)
        )
        return [
            _cell(o.name),
            _cell(o.status if o.ran else "did not run", tone=o.status),
            *counts,
            _cell(o.rule.category),
            _cell(about),
        ]

    scores = [
        f"{name} {percent(x)}" for name, x in (("Row score", result.row_score), ("KPI", result.kpi)) if x is not None
    ]
    outcomes = (
        sorted(result.outcomes, key=lambda o: o.status == "valid") if len(result.outcomes) > LINES else result.outcomes
    )
    counts = ("Failed", *["Waived"] * has_waived, "Passed", "Blank", "Filtered")
    return _page(
        el("b", f"{result.table.name}, {result.headline()}"),
        _aside(" · ".join(scores) + " (incomplete)" * (bool(scores) and not result.complete)),
        (_aside(f"Note: {note.message}") for note in result.notes if note.kind != "no_rules"),
        _table(("Rule", "Status", *counts, "Category", "Description"), map(line, outcomes[:LINES]), counts)
        if outcomes
        else None,
        _more(len(outcomes), LINES, "rules", "summary()"),
        _failing_rows(result) if result.failing else None,
    )


def _failing_rows(result: Result) -> list[Child]:
    """Each rule's first failing row, and then the next of each, so that all are seen."""
    turns = [
        (n, row)
        for failing in result.failing_by_rule.values()
        for n, row in enumerate(failing[:ROWS] if failing else ())
    ]
    rows = sorted(list(dict.fromkeys(row for _, row in sorted(turns)))[:ROWS])
    cells = result.table.pick(rows).as_typed().to_pydict()
    found = violations_in(result.table, result.outcomes, rows, cells)
    marked = {name for violations in found for n, _ in violations for name in result.outcomes[n].marked}
    wanted = set(sorted(cells, key=lambda name: name not in marked)[:COLUMNS])
    names = [name for name in cells if name in wanted]

    def cell(row: int, text: str, violations: list[tuple[Outcome, str]]) -> Node:
        reasons = (
            ". ".join(
                filter(None, [f"{o.rule.id} ({o.rule.category}): {o.rule.wording[:200]}", said[:200], *o.notes(row)])
            )
            for o, said in violations
        )
        level = max((o.rule.severity for o, _ in violations if row not in o.waivers), key=LEVELS.index, default="")
        if not level:
            return _cell(text, title="\n".join(reasons)) if violations else _cell(text)
        return _cell(f"{_SIGNS[level]}\xa0{text}", tone=level, title="\n".join(reasons))

    lines = []
    for at, row in enumerate(rows):
        failed = [(result.outcomes[n], message) for n, message in found[at]]
        ids = " ".join(dict.fromkeys(o.rule.id for o, _ in failed))
        texts = {name: "(blank)" if (text := cells[name][at]) is None else visible(text, 40) for name in names}
        own = (cell(row, texts[name], [pair for pair in failed if name in pair[0].marked]) for name in names)
        lines.append([_count(row + 1), cell(row, ids, failed), *own])
    part = f"{len(rows)} of the {counted(result.failed_rows, 'failing row')}"
    part += f", and {len(names)} of the {len(cells):,} columns" * (len(names) < len(cells))
    return [
        _table(("Row", VIOLATIONS, *names), lines, ("Row",)),
        _aside(f"{part}. Point at a cell for its reasons. rows() has all of them."),
    ]


def _picture(found: ColumnProfile) -> Child:
    if not has_histogram(found):
        return ", ".join(f"{quoted(value, 16)} {percent(rows / found.rows)}" for value, rows in found.most_common[:3])
    most = max(rows for *_, rows in found.histogram)
    style = f"display:inline-block;vertical-align:bottom;background-color:rgb({_FILLS['info']})"
    style += f";width:{120 // len(found.histogram)}px"
    bars = (
        el("span", title=f"{bar_label(bar, found)}: {bar[2]:,}", style=f"{style};height:{-(-16 * bar[2] // most)}px")
        for bar in found.histogram
    )
    return el("", bars, style="white-space:nowrap")


def profile_html(profile: Profile) -> str:
    def line(c: ColumnProfile) -> list[Node]:
        said = [finding for finding in profile.findings if finding.column == c.name and finding.level != "info"]
        name = _cell(c.name, tone=said[0].level if said else "", title="\n".join(f.message for f in said) or None)
        ends = (_cell(visible(shown(value, plain=bool(c.semantic)), 20)) for value in (c.min, c.max))
        kind = _cell(c.type + f" ({c.semantic})" * bool(c.semantic))
        return [
            name,
            kind,
            _count(c.blank),
            _count(c.unreadable, "error"),
            _count(c.distinct),
            *ends,
            _cell(_picture(c)),
        ]

    size = [counted(profile.table.rows, "row"), counted(len(profile.columns), "column")]
    size += [counted(profile.whole.duplicate_rows, "duplicate row")] if profile.whole else []
    keys = ", ".join(" + ".join(key) for key in profile.whole.keys) if profile.whole else ""
    counts = ("Blank", "Unreadable", "Distinct")
    return _page(
        el("b", f"{profile.table.name}: {', '.join(size)}"),
        _aside(f"Candidate keys: {keys}") if keys else None,
        (
            el("", el("span", "● ", style=f"color:rgb({_FILLS[f.level]})"), f.message)
            for f in profile.findings[:FINDINGS]
        ),
        _more(len(profile.findings), FINDINGS, "findings", "findings"),
        _table(("Column", "Type", *counts, "Minimum", "Maximum", "Values"), map(line, profile.columns[:LINES]), counts),
        _more(len(profile.columns), LINES, "columns", "summary()"),
    )


def suggestions_html(suggestions: Suggestions) -> str:
    places = {id(rule): n for n, rule in enumerate(suggestions)}
    lines = (
        [
            _count(places[id(found.rule)]),
            _cell(visible(found.rule.wording, 120), title=found.evidence),
            _cell(found.rule.category),
            _count(found.flagged, "error"),
            _cell(map(str, found.examples[:1]), title="\n".join(map(str, found.examples)) or None),
        ]
        for found in suggestions.details[:LINES]
    )
    return _page(
        el("b", f"{counted(len(suggestions), 'rule')} suggested for {suggestions.table.name}"),
        _aside("Point at a rule for its evidence."),
        _table(("", "Rule", "Category", "Would flag", "Such as"), lines, ("Would flag",)),
        _more(len(suggestions), LINES, "rules", "summary()"),
    )

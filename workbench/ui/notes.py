"""What the reader had to say about a table, and its questions about undecided columns."""

from collections.abc import Iterator

from workbench.core.table import Column
from workbench.sources.table import Table
from workbench.ui.markup import Node, banner, button, el

_MEANINGS = {
    ".": "Point: 1.234 is just over one",
    ",": "Comma: 1.234 is over a thousand",
    "d": "Day first",
    "M": "Month first",
    "y": "Year first",
}
MOST_NOTES = 50


def table_notes(table: Table, *, can_answer: bool = True) -> Iterator[Node]:
    """The buttons send the action `reading`, as the grid's column menu does."""
    for column in table.columns:
        if column.undecided:
            yield _question(column, can_answer)
    notes = [note for note in table.notes if note.kind != "undecided"]
    serious = [note for note in notes if note.damage or note.kind in ("layout", "totals", "unreadable")]
    yield from (banner("warning", note.message) for note in serious[:MOST_NOTES])
    if rest := [note for note in notes if note not in serious[:MOST_NOTES]]:
        summary = rest[0].message if len(rest) == 1 else f"{len(rest)} notes on how the file was read"
        lines = [el("p", note.message) for note in rest]
        yield (
            banner("info", summary)
            if len(rest) == 1
            else el("details.banner.info", el("summary", summary), lines, style="display:block")
        )


def _question(column: Column, can_answer: bool) -> Node:
    reading = column.reading
    assert reading is not None
    dates = reading.open_setting == "date_format"
    answers = [
        button(
            ".plain",
            f"{_MEANINGS[choice[0]]} ({choice})" if dates else _MEANINGS[choice],
            send={
                "action": "reading",
                "column": column.name,
                "settings": {reading.open_setting: choice, "blanks": list(reading.blanks)},
            },
        )
        for choice in reading.choices
        if can_answer
    ]
    question = "What comes first in its dates?" if dates else "Which is its decimal mark?"
    return banner("warning", f"{column.name} is undecided, so rules cannot use its values yet. {question}", answers)

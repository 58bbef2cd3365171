"""What the reader had to say about a table, and its questions about undecided columns."""

from collections.abc import Iterator

from workbench.core.table import Column
from workbench.core.words import listing
from workbench.reports.nodes import Node, button, el
from workbench.sources.table import Table
from workbench.ui.markup import banner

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
    alike: dict[tuple[str, ...], list[Column]] = {}
    for column in table.columns:
        if column.reading and column.undecided:
            alike.setdefault(column.reading.choices + column.reading.blanks, []).append(column)
    yield from (_question(columns, can_answer) for columns in alike.values())
    notes = [note for note in table.notes if note.kind not in ("undecided", "corrected", "lapsed")]
    for note in table.notes:
        if note.kind == "lapsed":
            yield banner("warning", note.message, button(".plain", "List them", send={"action": "corrections"}))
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


def _question(columns: list[Column], can_answer: bool) -> Node:
    """One answer settles all that are in the same doubt. Each can still be changed in its own menu."""
    reading, names = columns[0].reading, [column.name for column in columns]
    assert reading is not None
    dates, answers = reading.open_setting == "date_format", []
    for choice in reading.choices if can_answer else ():
        send = {
            "action": "reading",
            "columns": names,
            "settings": {reading.open_setting: choice, "blanks": reading.blanks},
        }
        answers.append(
            button(".plain", f"{_MEANINGS[choice[0]]} ({choice})" if dates else _MEANINGS[choice], send=send)
        )
    question = "What comes first in the dates?" if dates else "Which is the decimal mark?"
    return banner("warning", f"{listing(names)} {'are' if names[1:] else 'is'} undecided. {question}", answers)

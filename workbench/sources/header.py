"""Finds the row that names the columns, below any title."""

import re
from collections import Counter
from collections.abc import Sequence

Row = Sequence[str | None]
ROWS_SEARCHED = 30
_FIGURE = re.compile(r"\W*\d[\d\W]*([T ]\d[\d\W]*Z?)?")


def filled(row: Row) -> list[str]:
    return [cell for cell in row if cell and not cell.isspace()]


def _is_figure(cell: str | None) -> bool:
    return bool(cell and len(cell) < 50 and _FIGURE.fullmatch(cell))


def _could_name_columns(row: Row) -> bool:
    """Words, or years as in a table by year."""
    cells = filled(row)
    figures = [cell for cell in cells if _is_figure(cell)]
    by_period = 1 < len(figures) < len(cells) and all(re.search(r"\b(19|20)\d\d\b", cell) for cell in figures)
    return not figures or (by_period and len(set(map(len, figures))) == 1 and figures == sorted(set(figures)))


def looks_like_data(row: Row) -> bool:
    return sum(map(_is_figure, filled(row))) * 2 >= len(filled(row)) and not _could_name_columns(row)


def find_header(rows: Sequence[Row]) -> int:
    """The header's position among the first rows of a file. In doubt it is the first row that holds anything."""
    used = [n for n, row in enumerate(rows) if filled(row)]
    if len(used) < 2:
        return used[0] if used else 0
    for n in used[1:ROWS_SEARCHED]:
        above = [m for m in used if m < n]
        below = [rows[m] for m in used if m > n]
        if _could_name_columns(rows[n]) and _heads(rows, above, n, below):
            return n
    return used[0]


def _is_prose(rows: Sequence[Row], above: list[int], n: int) -> bool:
    """A title with commas in it has a space after each, which the rows of the table do not."""

    def spaced(row: Row) -> list[bool]:
        return [cell.startswith(" ") for cell in filled(row)[1:]]

    words = " ".join(cell for m in above for cell in filled(rows[m]))
    return (
        all(all(spaced(rows[m])) for m in above)
        and not any(spaced(rows[n]))
        and bool(re.search(r"\b(19|20)\d\d\b|^#", words))
    )


def _heads(rows: Sequence[Row], above: list[int], n: int, below: list[Row]) -> bool:
    """Whether row `n` heads a table, and all that is above it is a title."""
    size, widest = len(filled(rows[n])), max(len(filled(rows[m])) for m in above)
    usual = Counter(len(filled(row)) for row in below).most_common(1)[0][0] if below else size
    after_gap = above[-1] < n - 1
    if size * 2 <= usual or (size < usual and size <= 2 and not after_gap and widest == 1 and usual > size + 1):
        return False
    figures = [
        c
        for c in range(len(rows[n]))
        if below and sum(_is_figure(row[c]) for row in below if c < len(row)) * 2 > len(below)
    ]
    if figures and _is_prose(rows, above, n):
        return True
    if widest >= size:  # only a gap, and figures that begin below this row, can tell it from a row of data
        return (
            after_gap
            and bool(figures)
            and not any(_is_figure(rows[m][c]) for m in above[1:] for c in figures if c < len(rows[m]))
        )
    if (
        len(above) == 1
        and widest == size - 1
        and len(rows[above[0]]) >= len(rows[n])
        and not rows[above[0]][0]
        and not after_gap
    ):
        return bool(figures)  # a header whose first name is empty, as pandas writes it
    if widest == 1:
        return True
    shorter = all(len(rows[m]) < len(rows[n]) for m in above)
    labelled = all(len(cells := filled(rows[m])) == 1 or cells[0].rstrip().endswith(":") for m in above)
    return bool(figures) or (widest <= max(2, size // 2) and (labelled or shorter)) or widest * 3 <= size

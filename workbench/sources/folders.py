"""Like files, one below the other."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from workbench.core.errors import ReadError
from workbench.core.readings import Reading
from workbench.core.table import Column, Note, distinct_names
from workbench.core.types import BIGINT, STRING
from workbench.core.words import listing
from workbench.engines import duck, spool
from workbench.sources.grid import EXTRA
from workbench.sources.table import Origin, Table
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, literal, null, plain_cast

FILE_COLUMN = "source_file"


def stacked(name: str, files: Iterable[tuple[Path, Table]]) -> Table:
    """Columns are matched by name. Text is stacked before it is read, so that all files get one reading."""
    model: list[Table] = []
    notes: list[Note] = []
    unreadable: dict[str, int] = {}
    separators: set[str] = set()
    points: set[str] = set()
    done, has_extra = 0, False

    def pieces() -> Iterator[pa.Table]:
        nonlocal done, has_extra
        for path, table in files:
            model[:] = model or [table]
            _check_alike(model[0], table)
            scan, parts = Scan(table), list[Sql]()
            for wanted in _own(model[0]):
                column = table.column(wanted.name)
                unreadable[wanted.name] = unreadable.get(wanted.name, 0) + column.unreadable
                value = null(STRING) if column.value_at is None else scan.cell(column).sql
                parts += [value, null(STRING) if column.text_at is None else scan.stored(column.text_at)]
            extra = table.find(EXTRA)
            has_extra |= extra is not None
            line = plain_cast(Sql("t.r + 1"), BIGINT) if table.line_at is None else scan.stored(table.line_at)
            parts += [scan.cell(extra).text if extra else null(STRING), literal(path.as_posix()), line]
            for piece in duck.stream(scan.select(parts)):
                yield piece.rename_columns([f"c{n}" for n in range(len(parts))])
            for note in table.notes:
                rows = tuple(done + row for row in note.rows)
                notes.append(replace(note, message=f"{path.as_posix()}: {note.message}", rows=rows))
            separators.add(table.origin.found.get("separator", ""))
            points.update(table.origin.found.get("points", ()))
            done += table.rows

    storage, rows = spool.keep(pieces())
    columns = [
        replace(c, text_at=2 * n + 1)
        if c.reading
        else replace(
            c, value_at=2 * n, text_at=2 * n + 1 if unreadable[c.name] else None, unreadable=unreadable[c.name]
        )
        for n, c in enumerate(_own(model[0]))
    ]
    end = 2 * len(columns)
    columns += [Column(EXTRA, STRING, text_at=end, reading=Reading())] * has_extra
    columns.append(Column(distinct_names([*(c.name for c in columns), FILE_COLUMN])[-1], STRING, end + 1))
    found = model[0].origin.found | {"points": sorted(points)} | ({"separator": ";"} if ";" in separators else {})
    return Table(name, tuple(columns), storage, rows, tuple(notes), origin=Origin(found=found), line_at=end + 2)


def _own(table: Table) -> list[Column]:
    return [column for column in table.columns if column.name != EXTRA]


def _check_alike(first: Table, other: Table) -> None:
    missing = [column.name for column in _own(first) if not other.find(column.name)]
    added = [column.name for column in _own(other) if not first.find(column.name)]
    differences = [f"{verb} {listing(names)}" for verb, names in (("lacks", missing), ("adds", added)) if names]
    for column in _own(first):
        twin = other.find(column.name)
        if twin and (twin.type, twin.reading) != (column.type, column.reading):
            kinds = ["text to be read" if side.reading else side.type for side in (twin, column)]
            differences.append(f"holds {column.name} as {kinds[0]} rather than {kinds[1]}")
    if differences:
        raise ReadError(
            f"The files are not alike: beside {first.name}, {other.name} {listing(differences, most=3)}. "
            "Choose like files with a pattern, such as orders-*.csv."
        )

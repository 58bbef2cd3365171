"""For each text of a column, the most similar one in another table."""

import numpy as np
import pyarrow as pa

from workbench.core.jobs import checkpoint
from workbench.engines import duck
from workbench.profiling.spellings import plain
from workbench.sources.grid import text_column
from workbench.sources.read import read
from workbench.sources.table import Table
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, clause

PAIRS_AT_ONCE = 20_000_000


def _texts(table: Table, name: str) -> list[tuple[str, int]]:
    """Each once, with its first row, from 1."""
    scan = Scan(table)
    text = scan.cell(table.column(name)).text
    return duck.fetch_rows(
        scan.select([text, Sql("min(t.r) + 1")], clause("WHERE {} NOT NULL GROUP BY 1 ORDER BY 2", text))
    )


def nearest(table: Table, column: str, other: Table, other_column: str, lowest: float, *, any_order: bool) -> Table:
    """The columns text, row and score, for the texts that have a match. The score is the share of letters in common."""
    from rapidfuzz import fuzz, process

    first_rows: dict[str, int] = {}
    for text, row in _texts(other, other_column):
        first_rows.setdefault(plain(text, any_order), row)
    first_rows.pop("", None)
    ours, choices = {text: plain(text, any_order) for text, _ in _texts(table, column)}, list(first_rows)
    best = {text: (row, 100.0) for text, row in first_rows.items()}
    waiting = sorted(set(ours.values()) - best.keys() - {""}, key=len) if choices else []
    size = max(PAIRS_AT_ONCE // max(len(choices), 1), 1)
    for start in range(0, len(waiting), size):
        checkpoint("Matching", start / len(waiting))
        scores = process.cdist(
            some := waiting[start : start + size], choices, scorer=fuzz.ratio, score_cutoff=lowest, workers=-1
        )
        places = scores.argmax(axis=1)
        for text, place, score in zip(
            some, places.tolist(), scores[np.arange(len(some)), places].tolist(), strict=True
        ):
            best |= {text: (first_rows[choices[place]], min(round(score, 1), 99.9))} if score else {}
    found = [(text, *best[bare]) for text, bare in ours.items() if bare in best]
    texts, rows, scored = zip(*found, strict=True) if found else ((), (), ())
    return read(
        pa.table(
            {"text": text_column(texts), "row": pa.array(rows, pa.int64()), "score": pa.array(scored, pa.float64())}
        )
    )

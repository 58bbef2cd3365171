"""Proposes each text column's reading from all of its cells, and leaves undecided what they do not settle."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.core import types
from workbench.core.errors import ReadError, suggestion
from workbench.core.readings import Reading
from workbench.core.table import Column, Note
from workbench.core.types import STRING
from workbench.core.words import counted
from workbench.engines import run
from workbench.sources import survey
from workbench.sources.options import ReadOptions
from workbench.sources.survey import Counts
from workbench.sources.table import Table
from workbench.sparksql.readings import ISO_FORMAT, day_format, read_value
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import TRUE, Sql, clause, is_null, listed
from workbench.sparksql.values import without_blanks

_UNCOUNTED = -1
_FAMILIES = {"integer": "number", "number": "number", "date": "date", "timestamp": "date"}


def settle(table: Table, options: ReadOptions, remembered: Mapping[str, Reading] | None = None) -> Table:
    """The table with its text columns read as `options` says, else as they were last time, else as they look."""
    for name in options.columns:
        if table.find(name) is None and name.lower() not in (remembered or {}):
            hint = suggestion(name, table.names, listed="The columns are")
            raise ReadError(f"The read settings name a column {name}, which {table.name} does not have.{hint}")
    asked = {column.name: _asked(column, options, remembered or {}) for column in table.columns}
    columns = {
        c.text_at: c for c in map(_as_text, table.columns) if asked[c.name] is not None and c.text_at is not None
    }
    wishes = {at: asked[column.name] or Reading() for at, column in columns.items()}
    settled = _Proposal(table, columns, wishes, options).columns() if columns else {}
    table = table.changed(columns=tuple(settled.get(column.name, column) for column in table.columns))
    notes = [note for note in table.notes if note.kind not in ("undecided", "unreadable")]
    return replace(table, notes=(*notes, *reading_notes(table)), origin=replace(table.origin, options=options))


def reading_notes(table: Table) -> list[Note]:
    notes = []
    for column in table.columns:
        if column.reading and column.undecided:
            notes.append(Note("undecided", column.reading.question(column.name)))
        elif column.reading and column.unreadable * 2 > table.rows:
            cells = counted(column.unreadable, "cell")
            notes.append(
                Note(
                    "unreadable",
                    f"Column {column.name} is read as {column.label}, but {cells} of "
                    f"{table.rows:,} cannot be. Check its type, format and words for blank.",
                )
            )
    return notes


def _asked(column: Column, options: ReadOptions, remembered: Mapping[str, Reading]) -> Reading | None:
    """None for a column of typed data that is to stay as it is."""
    wish = options.reading(column.name)
    if column.reading is None:
        if column.type == STRING and column.text_at is None and (wish.type or wish.blanks):
            return replace(wish, type=wish.type or "text")
        if (
            wish.type
            and column.type != STRING
            and _FAMILIES.get(wish.type, wish.type) != _FAMILIES.get(column.type.label, column.type.label)
        ):
            raise ReadError(
                f"Column {column.name} is stored as {column.type.label}, so it has no text to read as "
                f"{wish.type}. Use a cast in SQL."
            )
        return None
    last = remembered.get(column.name.lower(), Reading())
    if options.own_reading(column.name) == Reading():  # named with no settings: to be worked out afresh
        return wish
    if wish.type and _FAMILIES.get(wish.type) != _FAMILIES.get(last.type):
        return wish
    return Reading(
        wish.type or last.type,
        wish.date_format or last.date_format,
        wish.decimal_mark or last.decimal_mark,
        wish.blanks,
    )


def _as_text(column: Column) -> Column:
    at = column.value_at if column.text_at is None else column.text_at
    return Column(column.name, STRING, text_at=at, reading=Reading("text"))


class _Proposal:
    def __init__(
        self, table: Table, columns: dict[int, Column], wishes: dict[int, Reading], options: ReadOptions
    ) -> None:
        self.table, self.text, self.wishes, self.options = table, columns, wishes, options
        # A remembered integer or date may widen to fit a new file. One that the user chose may not.
        self.pinned = {at for at, column in columns.items() if options.reading(column.name).type}
        self.exact = {at for at in self.pinned if (options.own_reading(columns[at].name) or Reading()).type}

    def columns(self) -> dict[str, Column]:
        blanks = {at: wish.blanks for at, wish in self.wishes.items() if wish.type != "text"}
        found = {at: replace(c, reading=Reading("text", blanks=self.wishes[at].blanks)) for at, c in self.text.items()}
        if blanks:
            found |= self._typed(dict(blanks))
        return {column.name: column for column in with_unreadable(self.table, list(found.values()))}

    def _typed(self, blanks: dict[int, Sequence[str]]) -> dict[int, Column]:
        cells, whole = survey.sample(self.table, blanks)
        seen = survey.families(cells)
        if not whole and (sparse := [at for at in blanks if seen.get(at, {}).get("filled", 0) < 100]):
            seen |= survey.families(survey.condensed(self.table, blanks, dict.fromkeys(sparse, "number")))
        families = {at: family for at in blanks if (family := self._family(at, seen.get(at)))}
        if families and not whole:
            # Few distinct values are counted soonest as they are.
            few = {at for at in families if at in seen and seen[at]["repeated"] * 2 > seen[at]["filled"]}
            cells = survey.condensed(self.table, blanks, families | dict.fromkeys(few, ""))
        counts: dict[str, dict[int, Counts]] = defaultdict(dict)
        for family, count in (("number", survey.numbers), ("date", survey.dates), ("boolean", survey.families)):
            if members := [at for at in families if families[at] == family]:
                known = count(cells.only(members))
                counts[family] = {
                    at: defaultdict(int, {k: v or 0 for k, v in known.get(at, {}).items()}) for at in members
                }
        marks = {_evident_mark(figures) for figures in counts["number"].values() if not figures["codes"]}
        found = {at: self._number(at, figures, marks) for at, figures in counts["number"].items()}
        found |= {at: self._date(at, figures) for at, figures in counts["date"].items()}
        found |= {at: self._boolean(at, figures) for at, figures in counts["boolean"].items()}
        return {at: column for at, column in found.items() if column}

    def _family(self, at: int, seen: Counts | None) -> str:
        """What is worth counting over the whole column. The bar is low, since this is only a sample."""
        if wish := self.wishes[at].type:
            return _FAMILIES.get(wish, wish)
        if not seen or not seen["filled"]:
            return ""
        shares = {"date": seen["date"], "boolean": seen["yes"] + seen["no"], "number": seen["number"] - seen["date"]}
        family = max(shares, key=lambda name: shares[name])
        if family == "number" and seen["codes"]:
            return ""
        return family if shares[family] > 0.3 * seen["filled"] else ""

    def _boolean(self, at: int, counts: Counts) -> Column | None:
        # A column of F and M, or of N alone, is no column of answers.
        answers = counts["yes"] + counts["no"]
        evident = counts["spelt"] * 2 > counts["filled"] or (
            counts["yes"] and counts["no"] and answers >= 0.9 * counts["filled"]
        )
        if not (evident or self.wishes[at].type):
            return None
        return replace(
            self.text[at],
            type=types.BOOLEAN,
            reading=Reading("boolean", blanks=self.wishes[at].blanks),
            unreadable=_UNCOUNTED,
        )

    def _number(self, at: int, counts: Counts, marks: set[str]) -> Column | None:
        wish = self.wishes[at]
        fitting = max(counts["point"], counts["comma"])
        if (counts["codes"] and at not in self.pinned) or (not wish.type and fitting * 2 <= counts["filled"]):
            return None
        stored = self.text[at].name.lower() in self.table.origin.found.get("points", ())
        mark = "." if stored else wish.decimal_mark or self._mark(counts, marks)
        if not mark:
            reading = Reading("number", blanks=wish.blanks, choices=(".", ","))
            return replace(self.text[at], type=types.decimal(38, 3), reading=reading)
        name = "point" if mark == "." else "comma"
        whole, places = counts[f"{name}_whole"], counts[f"{name}_places"]
        integer = at in self.exact and wish.type == "integer"
        if counts[f"{name}_exponents"] and not integer:
            kind = types.DOUBLE
        elif integer or not places:
            if whole > types.MAX_DIGITS and not wish.type:
                return None  # as doubles, different IDs would be equal
            kind = types.BIGINT if whole <= 18 else types.decimal(whole, 0)
        else:
            kind = types.decimal(whole + places, places) if whole + places <= types.MAX_DIGITS else types.DOUBLE
        has_marks = (
            counts["point"] != counts["both"]
            or counts["comma"] != counts["both"]
            or counts["either_point"]
            or counts["either_comma"]
        )
        label = "number" if wish.type == "number" and at in self.exact else kind.label
        reading = Reading(label, decimal_mark=mark if has_marks or wish.decimal_mark else "", blanks=wish.blanks)
        plain = mark == "." and counts["plain"] == counts["point"] and not (integer and (places or whole > 38))
        clean = plain and counts["plain"] == counts["all"] and kind != types.DOUBLE
        return replace(self.text[at], type=kind, reading=reading, plain=plain, unreadable=0 if clean else _UNCOUNTED)

    def _mark(self, counts: Counts, marks: set[str]) -> str:
        """Empty if cells such as 1.234 could go either way."""
        either = counts["either_point"] + counts["either_comma"]
        point, comma = counts["point"] - counts["both"], counts["comma"] - counts["both"]
        by_point = self.table.origin.found.get("separator") != ";"
        if not either:
            return "," if comma > point else "."
        if point or comma:
            mixed = min(point, comma) * 10 > max(point, comma)
            stray = by_point and comma > point and comma * 10 < either  # one 12,5 must not turn 1.234 into 1234
            return "" if mixed or stray else "," if comma > point else "."
        usual = by_point and "," not in marks and ("." in marks or not counts["either_comma"])
        return "." if usual else ""

    def _date(self, at: int, counts: Counts) -> Column | None:
        wish = self.wishes[at]
        ranked = sorted(survey.DATE_FORMATS, key=lambda name: (-counts[name], name == ISO_FORMAT and counts[name] > 0))
        best = ranked[0]
        fitting = counts[best] + (counts[ISO_FORMAT] if best != ISO_FORMAT else 0)
        if not wish.type and fitting * 2 <= counts["filled"]:
            return None
        given, chosen = wish.date_format, self.options.reading(self.text[at].name).date_format
        choices = () if given else _open_formats(best, counts)
        if given and at not in self.pinned and counts[best] and not counts.get(given):
            # A format for the whole file, or from last time, yields to a column that plainly has another.
            given, choices = "", _open_formats(best, counts)
        elif given and not chosen and counts[best] > counts[given] and _rivals(given) == _rivals(best) != ():
            given, choices = "", (given, best)  # the day and the month may have changed places since last time
        assumed = not given and any(counts[name] == counts[best] for name in _rivals(best) if name != best)
        letters = day_format(given).letters if given else frozenset()
        timed = counts["timed"] or counts["zoned"] or letters & {"H", "HH", "h", "hh"} or wish.type == "timestamp"
        if not timed or (at in self.exact and wish.type == "date"):
            kind = types.DATE
        else:
            kind = types.TIMESTAMP_TZ if counts["zoned"] else types.TIMESTAMP
        reading = Reading(
            kind.label, "" if choices else given or best, blanks=wish.blanks, choices=choices, assumed=assumed
        )
        usual = counts["plain_day"] if kind == types.DATE else counts["plain"]
        clean = reading.date_format == ISO_FORMAT and usual == counts["plain"] == counts["all"]
        return replace(
            self.text[at], type=kind, reading=reading, plain=clean, unreadable=0 if clean or choices else _UNCOUNTED
        )


def with_unreadable(table: Table, columns: Sequence[Column]) -> tuple[Column, ...]:
    """The columns, with the true count in each that is marked as perhaps having unreadable cells."""
    alike: dict[object, list[Column]] = {}
    for column in columns:
        if column.unreadable and table.rows:
            alike.setdefault((column.reading, column.type, column.plain) if column.reading else None, []).append(column)
    counts: dict[str, int] = {}
    for group in alike.values():
        counts |= {group[n].name: count for n, count in run.fetch_rows(_counting(table, group))}
    return tuple(replace(column, unreadable=counts.get(column.name, 0)) for column in columns)


def _counting(table: Table, group: list[Column]) -> Sql:
    """Columns that are read alike are stacked, since a reading's patterns take longer to compile than to run."""
    scan, first, text = Scan(table), group[0], Sql("text", type=STRING)
    if first.reading:
        cells = [without_blanks(scan.stored(column.text_at or 0), first.reading.blanks) for column in group]
        unreadable = is_null(read_value(text, first.reading, first.type, plain=first.plain))
    else:
        cells, unreadable = [scan.cell(column).junk or Sql("NULL") for column in group], TRUE
    each = clause("unnest(range({})) AS n, unnest([{}]) AS text", len(group), all_cells := listed(cells))
    stacked = scan.select([each.on_spark("posexplode(array({})) AS (n, text)", all_cells)])
    return clause("SELECT n, count(*) FROM ({}) WHERE text IS NOT NULL AND {} GROUP BY n", stacked, unreadable)


def _evident_mark(counts: Counts) -> str:
    point, comma = counts["point"] - counts["both"], counts["comma"] - counts["both"]
    mostly = max(counts["point"], counts["comma"]) * 2 > counts["filled"]
    if mostly and point > comma:
        return "."
    return "," if mostly and comma > point and comma * 10 >= counts["comma"] else ""


def _rivals(name: str) -> tuple[str, ...]:
    return next((rivals for rivals in survey.RIVALS if name in rivals), ())


def _open_formats(best: str, counts: Counts) -> tuple[str, ...]:
    """The formats between which the cells do not decide."""
    # Where each has cells that only it fits, the column is a mixture, and the rest could be either.
    mixed = tuple(name for name in _rivals(best)[:2] if counts[f"only {name}"] * 10 > counts[f"only {best}"])
    if len(mixed) > 1 and best in mixed:
        return mixed
    level = tuple(name for name in _rivals(best) if counts[name] == counts[best])
    return level if len(level) > 1 and (counts["lopsided"] or "yy-MM-dd" in level) else ()

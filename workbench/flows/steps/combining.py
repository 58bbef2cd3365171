"""Steps that bring several inputs together."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

from workbench.core.errors import FlowError, suggestion
from workbench.core.kinds import (
    Choice,
    ColumnName,
    ColumnNames,
    Number,
    Problem,
    Switch,
    Text,
    TheirColumn,
    TheirColumns,
)
from workbench.core.table import REASONS, RULE_IDS, distinct_names
from workbench.core.words import counted, listing
from workbench.flows.data import Data
from workbench.flows.nearest import nearest
from workbench.flows.step import Step, StepName, StepNames, key_problems, threshold_problems
from workbench.flows.work import Work, flag_columns, flags_of, numbered
from workbench.rules.limits import name_of, names
from workbench.sources.propose import reading_notes
from workbench.sources.table import Table


class _TwoInputs(Step):
    family, reshapes = "Reshape and combine", True
    other = StepName(required=True, label="Other input", doc="Name the step to join with.")
    suffix = Text(doc="Added to those of its columns whose names are taken. If left out, _ and its name.", precedence=1)

    def theirs(self, work: Work, name: str) -> str:
        other = work.inputs[self.other]
        if found := other.table.find(name):
            return found.name
        raise FlowError(f"{self.other} has no column {name}.{suggestion(name, other.names, listed='Its columns are')}")

    def new_names(self, work: Work, columns: list[str], more: list[str]) -> dict[str, str]:
        """For the other input's columns, beside ours and `more`."""
        taken, suffix = [*work.input.table.names, *more], self.suffix or "_" + self.other.replace(".", "_")
        wanted = [name + suffix * (name.lower() in map(str.lower, taken)) for name in columns]
        return dict(zip(columns, distinct_names([*taken, *wanted])[len(taken) :], strict=True))

    def joined(self, work: Work, table: Table, renamed: Mapping[str, str]) -> Data:
        other = work.inputs[self.other].renaming({old.lower(): new for old, new in renamed.items() if old != new})
        return work.input.holding(table, replace(other, former={}))


def _both_flags(ours: Data, theirs: Data) -> list[str]:
    pairs = zip(flags_of(ours, "input."), flags_of(theirs, "other."), strict=True)
    return flag_columns(*(f"array_union({a}, {b})" for a, b in pairs)) if ours.tags or theirs.tags else []


class Join(_TwoInputs):
    """Puts each row beside the other input's rows that have the same key. A blank key matches nothing.

    It reports the rows that found no match, and those that found several.
    """

    kind, title, works_on = "join", "Join", ("keys",)
    counterparts = (("keys", "other_keys"),)
    example = "{other: customers, keys: [customer_id]}"
    type = Choice(
        {
            "left": "every row of this input", "inner": "only rows that match", "right": "every row of the other",
            "full": "every row of both", "semi": "our rows that match, as they are", "anti": "our rows that do not",
            "cross": "every pair of rows",
        },
        "left",
        doc="Which rows come out.",
    )  # fmt: skip
    keys = ColumnNames(doc="The columns to match on.")
    other_keys = TheirColumns(
        label="Its keys", doc="If left out, the columns of the same names. Each pair becomes one."
    )

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if bool(self.keys) == (self.type == "cross"):
            yield Problem(
                "keys", "A cross join takes no keys." if self.keys else "keys is missing. Name the columns to match on."
            )
        yield from key_problems(self.keys, self.other_keys)

    def without(self, lost: list[str]) -> Self:
        pairs = [pair for pair in zip(self.keys, self.other_keys or self.keys, strict=True) if pair[0] not in lost]
        return self.copy(keys=[ours for ours, _ in pairs], other_keys=[theirs for _, theirs in pairs])

    def run(self, work: Work) -> Data:
        data, other = work.input, work.inputs[self.other]
        ours = [data.table.column(name).name for name in self.keys]
        theirs = [self.theirs(work, name) for name in self.other_keys or self.keys]
        if ours:
            lookup = f"({', '.join(names(ours))}) IN (SELECT {', '.join(names(theirs))} FROM other"
            matching = partial(work.matching, f"{lookup})", other=other.table)
            if self.type in ("semi", "anti"):
                work.sql = f"SELECT *\nFROM input\nWHERE ({lookup})) IS {'NOT ' * (self.type == 'anti')}TRUE"
                return data.rows(matching() if self.type == "semi" else matching().flip(0, data.table.rows))
            if not work.setting.skims:
                self._report(work, data.table.rows - len(matching()), lookup, ours, theirs)
        added = self.new_names(work, [name for name in other.names if name not in theirs], [])
        renamed = dict(zip(theirs, ours, strict=True)) | added
        # Under our names, so that USING makes one column of each pair of keys.
        side = ", ".join(
            [
                *other.flags,
                *(
                    f"{name_of(old)} AS {name_of(new)}"
                    for old, new in [*zip(theirs, ours, strict=True), *added.items()]
                ),
            ]
        )
        is_lookup = self.type == "left" and not (other.tags or data.table.storage.engine)
        if is_lookup and work.setting.skims and not added and not self._repeats(work, ours, theirs):
            work.row_for_row = True
            return self.joined(work, data.table, renamed)
        using = f" USING ({', '.join(names(ours))})" * bool(ours)
        joining = f"{self.type.upper()} JOIN (SELECT {side} FROM other) AS other{using}"

        def query(results: list[str]) -> str:
            return f"SELECT {', '.join(results)}\nFROM input\n{joining}"

        work.sql = query([*_both_flags(data, other), *names([*data.names, *added.values()])])
        if is_lookup:
            # Unless a row matches several, only the new columns need be put in order and stored.
            found = work.query(query(names(added.values()) or ["TRUE"]), other=other.table)
            if found.rows == data.table.rows:
                work.row_for_row, table = True, data.table.beside(found.storage, found.columns[: len(added)])
                notes = *(note for note in found.notes if note.damage), *reading_notes(table)
                made = replace(table, name=found.name, notes=notes, origin=found.origin, line_at=None)
                return self.joined(work, made, renamed)
        return self.joined(work, work.query(work.sql, other=other.table), renamed)

    def _repeats(self, work: Work, ours: list[str], theirs: list[str]) -> bool:
        """Whether a row might match several. Texts that differ can equal the same number."""
        other, key = work.inputs[self.other].table, ", ".join(names(theirs))
        if [work.input.table.column(name).type for name in ours] != [other.column(name).type for name in theirs]:
            return True
        return bool(work.failing(f"count(*) OVER (PARTITION BY {key}) = 1", Data(other)))

    def _report(self, work: Work, unmatched: int, lookup: str, ours: list[str], theirs: list[str]) -> None:
        other = work.inputs[self.other]
        repeated = f"{lookup} GROUP BY {', '.join(names(theirs))} HAVING count(*) > 1)"
        several = work.matching(repeated, other=other.table) if self._repeats(work, ours, theirs) else ()
        back = f"({', '.join(names(theirs))}) IN (SELECT {', '.join(names(ours))} FROM ours)"
        unused = other.table.rows - len(work.matching(back, other, ours=work.input.table))
        fates = ["kept" if self.type in kinds else "left out" for kinds in (("left", "full"), ("right", "full"))]
        counts = (
            (unmatched, f"found no match in {self.other}: {fates[0]}"),
            (len(several), f"matched several in {self.other}, and so came out more than once"),
            (unused, f"of {self.other} found no match: {fates[1]}"),
        )
        work.notes += [f"{counted(rows, 'row')} {words}." for rows, words in counts if rows]


class FuzzyJoin(_TwoInputs):
    """Puts each row beside the most similar row of a lookup table, if that is similar enough, with a score up to 100.

    Letter case, accents and punctuation do not count. Of equally good rows, the first is taken.
    """

    kind, title = "fuzzy_join", "Fuzzy join"
    counterparts = (("column", "other_column"),)
    runs_on_spark = False
    example = "{other: products, column: sku, threshold: 85}"
    column = ColumnName(required=True, doc="Name the column to look up.")
    other_column = TheirColumn(label="Its column", doc="If left out, the one of the same name.")
    threshold = Number(80, label="Lowest score", doc="From 1 to 100, which is for the same text.")
    any_order = Switch(False, label="Words in any order", doc="Whether Smith John is John Smith.")
    score = Text("match_score", label="Column for the score", doc="What it is called.")
    unmatched = Choice(("keep", "drop"), "keep", label="Rows with no match", doc="Whether they go on.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        yield from threshold_problems(self.threshold)

    def run(self, work: Work) -> Data:
        data, other = work.input, work.inputs[self.other]
        if not self.score.strip() or data.table.find(self.score):
            raise FlowError(f"The score needs a column of its own, and {self.score or 'it'} is taken. Set score.")
        ours, theirs = data.table.column(self.column).name, self.theirs(work, self.other_column or self.column)
        matches = nearest(data.table, ours, other.table, theirs, float(self.threshold), any_order=self.any_order)
        added = self.new_names(work, other.names, [self.score])
        results = [
            *_both_flags(data, other),
            *(f"input.{name}" for name in names(data.names)),
            *(f"other.{name_of(old)} AS {name_of(new)}" for old, new in added.items()),
            f"matches.score AS {name_of(self.score)}",
        ]
        how = "LEFT JOIN" if self.unmatched == "keep" else "JOIN"
        table = work.query(
            "-- matches has each text, the number of its best row in other, and their score\n"
            f"SELECT {', '.join(results)}\n"
            f"FROM input\n{how} matches ON cast(input.{name_of(ours)} AS string) = matches.text\n"
            f"{how} {numbered('other')} AS other "
            "ON matches.row = other.dq_row",
            matches=matches,
            other=other.table,
        )
        matched = work.matching(
            f"cast({name_of(ours)} AS string) IN (SELECT matches.text FROM matches)", matches=matches
        )
        if lacking := data.table.rows - len(matched):
            fate = "kept" if self.unmatched == "keep" else "left out"
            work.notes.append(f"{counted(lacking, 'row')} found no match of {self.threshold} or more: {fate}.")
        return self.joined(work, table, added)


class Union(Step):
    """Puts the rows of other inputs below this one's."""

    kind, title, family = "union", "Union", "Reshape and combine"
    reads_whole_rows = True
    reshapes = True
    example = "{others: [orders], distinct: true}"
    others = StepNames(required=True, label="Other inputs", doc="Name the steps whose rows follow.")
    by = Choice(
        {"name": "a column that an input lacks is blank", "position": ""}, "name", label="Match columns by", doc="How."
    )
    distinct = Switch(False, doc="Whether rows that are the same come out once, with all of their tags.")

    def run(self, work: Work) -> Data:
        sides = [work.input, *(work.inputs[name] for name in self.others)]
        aliases = ["input", *(f"other_{n}" for n in range(1, len(sides)))]
        columns = sides[0].names
        if self.by == "name":
            for side in sides[1:]:
                columns += [name for name in side.names if name.lower() not in map(str.lower, columns)]
        elif odd := [name for name in self.others if len(work.inputs[name].names) != len(columns)]:
            raise FlowError(
                f"By position, each input needs {counted(len(columns), 'column')}, and {listing(odd)} differs."
            )
        for at, name in enumerate(columns):
            alike = [side.own.columns[at] if self.by == "position" else side.own.find(name) for side in sides]
            labels = {"number" if column.type.is_number else column.label for column in alike if column}
            if len(labels) > 1 and "text" in labels:
                work.notes.append(f"{name} is {listing(sorted(labels), 'or')} in the inputs, so it comes out as text.")
            elif len(labels - {"date"}) > 1 or (len(labels) > 1 and "timestamp" not in labels):
                raise FlowError(f"{name} is {listing(sorted(labels), 'or')} in the inputs. Give it one type above.")
        tagged, selects = any(side.tags for side in sides), []
        for label, alias, side in zip(["The input", *self.others], aliases, sides, strict=True):
            own = side.names if self.by == "position" else [name if side.own.find(name) else "" for name in columns]
            if lacking := [name for name, found in zip(columns, own, strict=True) if not found]:
                work.notes.append(f"{label} has no {listing(lacking, 'or')}, so its rows are blank there.")
            results = [
                f"{name_of(found) if found else 'NULL'} AS {name_of(name)}"
                for name, found in zip(columns, own, strict=True)
            ]
            selects.append(
                f"SELECT {', '.join([*(flag_columns(*flags_of(side)) if tagged else ()), *results])} FROM {alias}"
            )
        sql = "\nUNION ALL ".join(selects)
        if self.distinct:
            merged = (f"array_distinct(flatten(collect_list({name})))" for name in (RULE_IDS, REASONS))
            keys = ", ".join(names(columns))
            results = [*(flag_columns(*merged) if tagged else ()), keys]
            sql = f"SELECT {', '.join(results)} FROM (\n{sql}\n)\nGROUP BY {keys}"
        tables: dict[str, Any] = {alias: side.table for alias, side in zip(aliases[1:], sides[1:], strict=True)}
        table = work.query(sql, **tables)
        if self.by == "position":
            sides = [side.renaming(dict(zip(map(str.lower, side.names), columns, strict=True))) for side in sides]
        return replace(sides[0].holding(table, *sides[1:]), former=work.input.former)

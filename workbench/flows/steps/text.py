"""Steps that change text."""

import re
from collections.abc import Iterator
from typing import ClassVar

from workbench.core.errors import SqlError
from workbench.core.kinds import Choice, ColumnNames, Count, Number, Problem, SparkSql, Switch, Text, Texts
from workbench.core.table import Column
from workbench.core.types import STRING
from workbench.core.words import counted, listing
from workbench.flows.data import Data
from workbench.flows.step import Step, own_name, read_like
from workbench.flows.work import Work
from workbench.rules.limits import name_of
from workbench.sparksql.parse import quote_text
from workbench.sparksql.patterns import requirements
from workbench.sparksql.rewrite import bracketed


class CellStep(Step):
    """Changes each cell of some columns by itself. It sees them as typed, and each column keeps its type."""

    family = "Text"
    gives_text: ClassVar[bool] = False
    """Whether its result is text, whatever the column was."""
    columns = ColumnNames(required=True, doc="Name the columns.")

    def changed(self, cell: str) -> str:
        """The Spark SQL of the new text."""
        raise NotImplementedError

    def _concerns(self, column: Column, work: Work) -> bool:
        """Stored values are turned into text only if some of them change."""
        same = f"{self.changed(name_of(column.name))} <=> cast({name_of(column.name)} AS string)"
        return bool(self.gives_text or column.reading or column.type == STRING or work.matching(f"NOT ({same})"))

    def run(self, work: Work) -> Data:
        columns = [work.input.table.column(own_name(name, work.input)) for name in self.columns]
        columns = [column for column in columns if self._concerns(column, work)]
        texts = work.computed({column.name: self.changed(name_of(column.name)) for column in columns})
        made = texts if self.gives_text else read_like(work, texts, columns)
        for old in columns:
            if (more := made.table.column(old.name).unreadable - old.unreadable) > 0:
                work.notes.append(
                    f"{counted(more, 'more cell')} of {old.name} cannot now be read as {old.label}, kept as typed. "
                    "If it is to be text, change its type above this step."
                )
        return work.changed(made, (column.name for column in columns))


class Replace(CellStep):
    """Replaces a piece of text, a whole value, or what a regular expression matches.

    It sees cells as they were typed. A column keeps its type, and a cell with nothing left in it is blank.
    """

    kind, title = "replace", "Search and replace"
    example = "{columns: [status], search: Shiped, replacement: shipped, match: whole}"
    search = Text(doc="What to look for.")
    replacement = Text(doc="What to put there. After a regular expression, $1 is its first group.")
    match = Choice(
        {"text": "wherever it occurs", "whole": "only as the whole value", "regex": "as a regular expression"},
        "text",
        doc="How it is looked for.",
    )
    ignore_case = Switch(False, doc="Whether capitals and small letters count as the same.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if not self.search:  # a space is something to look for
            yield Problem("search", "search is missing. Say what to look for.")
        if self.match == "regex" and (group := re.search(r"(?<!\\)\\([1-9])", self.replacement)):
            yield Problem("replacement", f"In replacement, write ${group[1]} for a group, not {group[0]}.")
        try:
            requirements(self.search if self.match == "regex" else "")
        except SqlError as error:
            if "not valid" in str(error):
                yield Problem("search", str(error))

    def changed(self, cell: str) -> str:
        if self.match == "whole" or (self.replacement and "$" not in self.replacement):
            return self._replaced(cell)
        return f"CASE WHEN length({cell}) = 0 THEN '' ELSE nullif({self._replaced(cell)}, '') END"

    def _replaced(self, cell: str) -> str:
        search, replacement = quote_text(self.search), quote_text(self.replacement)
        if self.match == "whole":
            text = f"cast({cell} AS string)"
            same = f"lower({text}) = lower({search})" if self.ignore_case else f"{text} = {search}"
            return f"CASE WHEN {same} THEN {replacement if self.replacement else 'NULL'} ELSE {text} END"
        if self.match == "text" and not self.ignore_case:
            return f"replace({cell}, {search}, {replacement})"
        pattern = self.search if self.match == "regex" else _literally(self.search)
        replacement = (
            replacement if self.match == "regex" else quote_text(re.sub(r"[\\$]", r"\\\g<0>", self.replacement))
        )
        return f"regexp_replace({cell}, {quote_text('(?iu)' * self.ignore_case + pattern)}, {replacement})"


class Case(CellStep):
    """Puts text in capitals, in small letters, or with a capital at the start of each word."""

    kind, title = "case", "Case"
    example = "{columns: [sku], to: upper}"
    to = Choice({"upper": "ALL CAPITALS", "lower": "all small", "title": "Like This"}, required=True, doc="Which case.")

    def changed(self, cell: str) -> str:
        title = f"array_join(transform(split({cell}, '-'), part -> initcap(part)), '-')"  # Smith-Jones
        return title if self.to == "title" else f"{self.to}({cell})"


_SPACE, _UNSEEN = r"[\s\p{Z}]", r"[\u200b\u00ad\u2060\ufeff\x00-\x08\x0e-\x1f\x7f]"
_CLASSES = {
    "letters": r"\p{L}\p{M}",
    "digits": "0-9",
    "spaces": r"\s\p{Z}",
    "punctuation": r"\p{P}",
    "symbols": r"\p{S}",
}


def _replacing(cell: str, pattern: str, replacement: str = "") -> str:
    return f"regexp_replace({cell}, {quote_text(pattern)}, {quote_text(replacement)})"


class Trim(CellStep):
    """Takes spaces of every kind off both ends, and invisible characters out. A cell of only spaces becomes blank."""

    kind, title = "trim", "Trim"
    example = "columns: [status]"
    inner = Switch(
        True, label="Also within the text", doc="Whether runs of spaces, tabs and line breaks become one space."
    )

    def changed(self, cell: str) -> str:
        trimmed = _replacing(_replacing(cell, _UNSEEN), f"^{_SPACE}+|{_SPACE}+$")
        return f"nullif({_replacing(trimmed, f'{_SPACE}+', ' ') if self.inner else trimmed}, '')"


class Characters(CellStep):
    """Removes some characters, or keeps only those."""

    kind, title = "characters", "Remove or keep characters"
    example = "{columns: [sku], mode: keep, classes: [letters, digits], characters: '-'}"
    mode = Choice(("remove", "keep"), "remove", doc="What becomes of them.")
    classes = Texts(doc=f"Any of {listing(list(_CLASSES))}.")
    characters = Text(label="And these characters", doc="Written one after another.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if odd := [name for name in self.classes if name.strip().lower() not in _CLASSES]:
            yield Problem("classes", f"classes has {listing(list(_CLASSES))}, not {listing(odd, 'or')}.")
        if not (self.classes or self.characters):
            yield Problem("characters", "Give classes, characters, or both.")

    def changed(self, cell: str) -> str:
        own = "".join(f"\\x{{{ord(character):x}}}" for character in self.characters)
        chosen = "".join(_CLASSES[name.strip().lower()] for name in self.classes) + own
        pattern = f"[^{chosen}]" if self.mode == "keep" else f"[{chosen}]"
        return f"nullif({_replacing(cell, pattern)}, '')"


class Pad(CellStep):
    """Fills short texts up to a length, such as codes that have lost their zeros. A longer one is never cut."""

    kind, title, gives_text = "pad", "Pad", True
    example = "{columns: [order_id], length: 8}"
    length = Count(required=True, doc="Say how many characters.")
    character = Text("0", doc="What to fill with.")
    side = Choice(("left", "right"), "left", doc="Where it goes.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if len(self.character) != 1 or (self.length or 0) > 1000:
            yield Problem("character", "Give one character, and a length of at most 1,000.")

    def changed(self, cell: str) -> str:
        text = f"nullif(cast({cell} AS string), '')"
        return f"{self.side[0]}pad({text}, greatest(length({cell}), {self.length}), {quote_text(self.character)})"


class Substring(CellStep):
    """Keeps a stretch of each text."""

    kind, title, gives_text = "substring", "Substring", True
    example = "{columns: [sku], length: 3}"
    start = Number(1, doc="The first character to keep, from 1. From the end, -1 is the last.")
    length = Count(doc="How many to keep. If left out, all the rest.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if not (isinstance(self.start, int) and self.start):
            yield Problem("start", "start must be a whole number other than 0.")

    def changed(self, cell: str) -> str:
        return f"nullif(substring({cell}, {self.start}{f', {self.length}' * (self.length is not None)}), '')"


class SplitColumn(Step):
    """Cuts a column's text into several columns. No text is lost: the last part, or the first, has all that is over.

    With several columns, each part's name starts with its column's, as in `sku_family`.
    """

    kind, title, family, reshapes, works_on = "split_column", "Split a column", "Text", True, ()
    example = "{columns: [sku], separator: '-', into: [family, item]}"
    columns = ColumnNames(required=True, doc="Name those to split.")
    separator = Text(" ", doc="What stands between the parts. If left out, a space.")
    into = Texts(required=True, doc="Name the parts' columns. One that is there already is replaced.")
    from_end = Switch(False, label="Cut from the end", doc="Whether it is the first part that has all that is over.")
    where = SparkSql(label="Only in rows where", doc="Other rows keep what those columns hold.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if len({name.strip().lower() for name in self.into} - {""}) != max(len(self.into), 2) or not self.separator:
            yield Problem("into", "Give a separator, and two or more different names for into.")

    def columns_needed(self) -> list[str]:
        return list(self.columns)  # with fewer, the parts could get other names

    def run(self, work: Work) -> Data:
        data, made = work.input, {}
        for column in (data.table.column(name).name for name in self.columns):
            for part, cell in zip(self.into, self._parts(column), strict=True):
                name = own_name(f"{column}_{part}" if self.columns[1:] else part, data)
                old = f"cast({name_of(name)} AS string)" if data.table.find(name) else "NULL"
                made[name] = (
                    f"CASE WHEN {bracketed(self.where)} THEN {cell} ELSE {old} END" if self.where.strip() else cell
                )
        return work.changed(work.computed(made), made)

    def _parts(self, column: str) -> list[str]:
        text, separator, count = f"trim({name_of(column)})", self.separator, len(self.into)
        text, separator = (f"reverse({text})", separator[::-1]) if self.from_end else (text, separator)
        parts = (f"get(split({text}, {quote_text(_literally(separator))}, {count}), {n})" for n in range(count))
        cells = [f"nullif(trim({f'reverse({part})' if self.from_end else part}), '')" for part in parts]
        return cells[::-1] if self.from_end else cells


class MergeColumns(Step):
    """Joins the texts of several columns into one. Blanks are left out."""

    kind, title, family, reshapes = "merge_columns", "Merge columns", "Text", True
    example = "{columns: [customer_id, order_id], separator: /, into: reference}"
    columns = ColumnNames(required=True, doc="Name the columns, in order.")
    separator = Text(" ", doc="What goes between them. If left out, a space.")
    into = Text(required=True, doc="Name the column for the result.")

    def run(self, work: Work) -> Data:
        texts = ", ".join(f"nullif(cast({name_of(name)} AS string), '')" for name in self.columns)
        made = {own_name(self.into, work.input): f"nullif(concat_ws({quote_text(self.separator)}, {texts}), '')"}
        return work.changed(work.computed(made), made)


def _literally(text: str) -> str:
    return re.sub(r"[\\.^$|?*+()\[\]{}]", r"\\\g<0>", text)

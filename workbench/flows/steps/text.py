"""Steps that change text."""

import re
from collections.abc import Iterator

from workbench.core.errors import SqlError
from workbench.core.kinds import Choice, ColumnNames, Problem, Switch, Text
from workbench.core.words import counted
from workbench.flows.data import Data
from workbench.flows.step import Step, own_name, reading_of
from workbench.flows.work import Work
from workbench.rules.limits import name_of
from workbench.sparksql.parse import quote_text
from workbench.sparksql.patterns import requirements


class CellStep(Step):
    """Changes each cell of some columns by itself. It sees them as typed, and each column keeps its type."""

    family = "Text"
    columns = ColumnNames(required=True, doc="Name the columns.")

    def changed(self, cell: str) -> str:
        """The Spark SQL of the new text."""
        raise NotImplementedError

    def run(self, work: Work) -> Data:
        columns = [work.input.table.column(own_name(name, work.input)) for name in self.columns]
        texts = work.computed({column.name: self.changed(name_of(column.name)) for column in columns})
        made = work.read_as(texts, {column.name: found for column in columns if (found := reading_of(column))})
        for old in columns:
            if (more := made.table.column(old.name).unreadable - old.unreadable) > 0:
                work.notes.append(
                    f"{counted(more, 'more cell')} of {old.name} cannot now be read as {old.label}, kept as typed. "
                    "If it is to be text, change its type above this step."
                )
        return made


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
        pattern = self.search if self.match == "regex" else re.sub(r"[\\.^$|?*+()\[\]{}]", r"\\\g<0>", self.search)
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
        return f"{'initcap' if self.to == 'title' else self.to}({cell})"

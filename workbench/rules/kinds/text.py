"""Rules about how a cell is written."""

import re
from collections.abc import Iterator

from workbench.core.errors import SqlError
from workbench.core.kinds import Choice, Count, Problem, Switch, Text, Texts, is_number
from workbench.core.table import TableData
from workbench.core.words import listing
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.limits import limit_problems, within, within_words
from workbench.sparksql.parse import quote_text
from workbench.sparksql.patterns import requirements

STRAY = {
    "edge_spaces": (r"^[\s\p{Z}]|[\s\p{Z}]\z", "spaces at its ends"),
    "double_spaces": (r"\p{Z}{2}", "double spaces"),
    "non_printing": (
        r"[\p{Cc}\p{Zl}\p{Zp}\u00a0\u00ad\u200b\u200e\u200f\u202a-\u202f\u2060\ufeff\ufffd]",
        "non-printing characters",
    ),
}


def literals(rule: ColumnRule, values: list[str], table: TableData) -> list[str]:
    """Against a column of numbers, 2 also stands for 2.0."""
    numeric = rule.type_in(table).is_number
    return [value if numeric and is_number(value) else quote_text(value) for value in values]


class InList(ColumnRule):
    """Every value is one of a list, or none of it."""

    kind, title, default_category = "in_list", "In a list, or not in it", "Validity"
    example = "{column: status, values: [new, shipped, delivered, cancelled]}"
    values = Texts(required=True, doc="List the values.")
    forbidden = Switch(False, label="These values are forbidden", doc="Whether the list is of the values that fail.")
    ignore_case = Switch(False, doc="Whether capitals and small letters count as the same.")

    def condition(self, table: TableData) -> str:
        value, listed = self.sql, literals(self, self.values, table)
        if self.ignore_case:
            value, listed = f"lower({value})", [quote_text(word.lower()) for word in self.values]
        return f"{value} {'NOT IN' if self.forbidden else 'IN'} ({', '.join(listed)})"

    def own_description(self) -> str:
        return f"{self.subject} is {'not ' * self.forbidden}{listing(self.values, 'or')}"


class Pattern(ColumnRule):
    """Text fits a regular expression, as Java and Spark read them. Write it plainly, with single backslashes."""

    kind, title, default_category = "pattern", "Pattern", "Conformity"
    example = r"{column: sku, pattern: '[A-Z]{3}-\d{4}'}"
    pattern = Text(required=True, doc=r"Write a regular expression, as in [A-Z]{2}-\d+.")
    match = Choice(
        {"whole": "all of the text fits", "part": "it is found somewhere", "none": "it is found nowhere"},
        "whole",
        doc="Where the pattern must be.",
    )
    ignore_case = Switch(False, doc="Whether capitals and small letters count as the same.")

    def _regex(self) -> str:
        pattern = self.pattern
        if self.match == "whole":
            # Each $ outside a set becomes \z, which does not let a last line break through.
            pattern = re.sub(r"(?s)\\.|\[(?:\\.|[^\]])+\]|(\$)", lambda found: r"\z" if found[1] else found[0], pattern)
            start = re.match(r"\^?((?:\(\?[=!](?:\\.|[^()]|\([^()]*\))*\))*)", pattern)
            assert start is not None
            pattern = (
                rf"^{start[1]}(?:{pattern[start.end() :]})\z"  # lookaheads stay in front, where they are understood
            )
        return "(?iu)" * bool(self.ignore_case) + str(pattern)

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        try:
            requirements(self.pattern)
        except SqlError as error:
            if "not valid" in str(error):  # one that only DuckDB cannot run is that rule's own error
                yield Problem("pattern", str(error))

    def condition(self, table: TableData) -> str:
        return f"{self.sql} {'NOT RLIKE' if self.match == 'none' else 'RLIKE'} {quote_text(self._regex())}"

    def own_description(self) -> str:
        verb = {"whole": "fits", "part": "contains", "none": "does not contain"}[self.match]
        return f"{self.subject} {verb} the pattern {self.pattern}"


class Length(ColumnRule):
    """Text, as it was typed, has a number of characters between two limits. Either may be left out."""

    kind, title, default_category = "length", "Length", "Conformity"
    example = "{column: customer_id, min: 4, max: 4}"
    min = Count(label="Shortest", doc="The fewest characters.")
    max = Count(label="Longest", doc="The most characters.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        yield from limit_problems(self.min, self.max)

    def condition(self, table: TableData) -> str:
        return within(f"length({self.sql})", self.min, self.max)

    def own_description(self) -> str:
        return f"{self.subject} has {within_words(self.min, self.max)} characters"


class CleanText(ColumnRule):
    """Text has no stray spaces and no characters that cannot be seen."""

    kind, title, default_category = "clean_text", "No stray spaces or hidden characters", "Conformity"
    example = "column: status"
    edge_spaces = Switch(True, label="Spaces at the ends fail", doc="Whether white space at either end fails.")
    double_spaces = Switch(True, label="Double spaces fail", doc="Whether two spaces in a row fail.")
    non_printing = Switch(
        True,
        label="Non-printing characters fail",
        doc="Whether tabs, line breaks, no-break and zero-width spaces, control characters and � fail.",
    )

    def _chosen(self) -> list[tuple[str, str]]:
        return [fault for name, fault in STRAY.items() if getattr(self, name)]

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if not self._chosen():
            yield Problem("edge_spaces", "All three checks are off, so the rule could never fail. Turn one on.")

    def condition(self, table: TableData) -> str:
        return f"{self.sql} NOT RLIKE {quote_text('|'.join(pattern for pattern, _ in self._chosen()))}"

    def own_description(self) -> str:
        return f"{self.subject} has no {listing([words for _, words in self._chosen()], 'or')}"


class LetterCase(ColumnRule):
    """Text is in capitals, in small letters, or has a capital at the start of each word."""

    kind, title, default_category = "letter_case", "Letter case", "Conformity"
    example = "{column: status, case: lower}"
    case = Choice(
        {"upper": "ALL CAPITALS", "lower": "all small", "title": "Each Word Starts With A Capital, and not all are"},
        required=True,
        doc="Which case.",
    )

    def condition(self, table: TableData) -> str:
        if self.case == "title":  # looser than initcap, which would fail McLean and O'Brien
            starts, shouts = quote_text(r"(?:^|\s)\p{Ll}"), quote_text(r"^\P{Ll}*\p{Lu}{2}\P{Ll}*\z")
            return f"{self.sql} NOT RLIKE {starts} AND {self.sql} NOT RLIKE {shouts}"
        return f"{self.sql} NOT RLIKE " + quote_text(r"\p{Ll}" if self.case == "upper" else r"\p{Lu}")

    def own_description(self) -> str:
        return f"{self.subject} is in {self.case} case"

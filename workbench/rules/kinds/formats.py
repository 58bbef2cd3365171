"""Rules about what sort of thing a cell holds."""

from collections.abc import Iterator

from workbench.core.errors import SqlError
from workbench.core.kinds import Choice, Problem, Text, Texts
from workbench.core.table import TableData
from workbench.core.types import BOOLEAN, DATE
from workbench.core.words import listing
from workbench.rules import semantics
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.limits import if_filled, matching
from workbench.rules.semantics import FORMATS, POSTCODES
from workbench.sparksql.date_formats import compiled
from workbench.sparksql.parse import quote_text


class OfType(ColumnRule):
    """Every cell can be read as a type, in the way that its column is read. 4.0 is an integer, and 2.6 is not."""

    kind, title, default_category = "type", "Type", "Validity"
    example = "{column: quantity, type: integer}"
    type = Choice(("integer", "number", "date", "timestamp", "boolean"), required=True, doc="What the cells must be.")
    date_format = Text(doc="For dates: the exact way that they must be written, as in dd/MM/yyyy.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.date_format and self.type not in ("date", "timestamp"):
            yield Problem("date_format", "date_format goes only with the types date and timestamp.")
        try:
            compiled(self.date_format)
        except SqlError as error:
            yield Problem("date_format", str(error))

    def condition(self, table: TableData) -> str:
        return if_filled([self.sql], self._fits(table))

    def _fits(self, table: TableData) -> str:
        value, kind = self.sql, self.type_in(table)
        if self.date_format:
            return f"try_to_timestamp(cast({value} AS string), {quote_text(self.date_format)}) IS NOT NULL"
        if self.type in ("integer", "number") and kind.is_number:
            finite = f"{value} - {value} = 0" if kind.is_floating else f"try_cast({value} AS double) IS NOT NULL"
            return f"{value} % 1 = 0" if self.type == "integer" else finite
        if self.type in ("date", "timestamp") and kind.is_temporal:
            timed = self.type == "date" and kind != DATE
            return f"{value} = to_date({value})" if timed else f"try_cast({value} AS timestamp) IS NOT NULL"
        if self.type == "boolean":
            return f"try_cast({value if kind == BOOLEAN else f'cast({value} AS string)'} AS boolean) IS NOT NULL"
        day = "[0-9]{4}-[0-9][0-9]?-[0-9][0-9]?"
        shape = {
            "integer": r"[+-]?[0-9]+(?:\.0*)?",
            "number": r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?",
            "date": day,
            "timestamp": f"{day}(?:[ T][0-9].*)?",
        }[self.type]
        real = f" AND try_cast(cast({value} AS string) AS timestamp) IS NOT NULL" * (self.type in ("date", "timestamp"))
        return matching(value, f" *{shape} *") + real

    def own_description(self) -> str:
        what = "true or false" if self.type == "boolean" else f"{'an' if self.type == 'integer' else 'a'} {self.type}"
        return f"{self.subject} is {what}" + f" written as {self.date_format}" * bool(self.date_format)


class InFormat(ColumnRule):
    """Every cell has a well-known form. IBANs and card numbers must also have the right check digits."""

    kind, title, default_category = "format", "Format: email, phone, country…", "Validity"
    example = "{column: channel, format: url, where: channel LIKE 'http%', allow_empty: true}"
    format = Choice({name: form.meaning for name, form in FORMATS.items()}, required=True, doc="Which form.")
    country = Choice(
        tuple(sorted(POSTCODES)),
        label="Country of the postcodes",
        doc="If left out, a postcode of any of these passes.",
    )

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.country and self.format != "postcode":
            yield Problem("country", "country goes only with the format postcode.")

    def condition(self, table: TableData) -> str:
        return semantics.postcode(self.sql, self.country) if self.country else FORMATS[self.format].condition(self.sql)

    def own_description(self) -> str:
        return f"{self.subject} is {FORMATS[self.format].meaning}" + f" of {self.country}" * bool(self.country)


def _found(value: str, pattern: str) -> str:
    return f"{value} RLIKE {quote_text(pattern)}"


def _found_and(value: str, pattern: str, test: str) -> str:
    return f"exists(regexp_extract_all({value}, {quote_text(pattern)}, 0), found -> {test})"


_PERSONAL = {
    "email": lambda value: _found(value, semantics.EMAIL),
    "phone": lambda value: _found(
        value,
        r"\+[1-9](?:[ ().-]{0,2}[0-9]){7,14}\b|"
        r"(?:\([0-9]{3}\) ?|\b[0-9]{3}[.-])[0-9]{3}[.-][0-9]{4}\b|"
        r"\b0[1-9][0-9]{1,3}[ /][0-9]{3,4} ?[0-9]{3,4}\b",
    ),
    "card": lambda value: _found_and(
        value,
        r"\b[2-6][0-9]{3}(?:(?:[ -]?[0-9]{4}){3}|[ -]?[0-9]{6}[ -]?[0-9]{4,5})\b",
        semantics.card_adds_up("found"),
    ),
    "iban": lambda value: _found_and(
        value, r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", semantics.iban_adds_up("found")
    ),
    "ssn": lambda value: _found(value, r"\b[0-8][0-9]{2}-[0-9]{2}-[0-9]{4}\b"),
    "ip": lambda value: _found(value, rf"\b{semantics.IPV4}\b"),
}


class NoPersonalData(ColumnRule):
    """Free text holds no email address, phone number, card number, IBAN, US social security number or IP address.

    It goes by their forms, and cannot find names or street addresses.
    """

    kind, title, default_category = "no_personal_data", "No personal data", "Relevance"
    example = "{columns_where: {type: text}, look_for: [email, card]}"
    look_for = Texts(doc=f"Some of {listing(list(_PERSONAL))}. If left out, all.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if unknown := [word for word in self.look_for if word.lower() not in _PERSONAL]:
            yield Problem("look_for", f"look_for knows {listing(list(_PERSONAL))}, not {listing(unknown, 'or')}.")

    def condition(self, table: TableData) -> str:
        return f"NOT ({' OR '.join(_PERSONAL[word.lower()](self.sql) for word in self.look_for or _PERSONAL)})"

    def own_description(self) -> str:
        return f"{self.subject} holds no personal data" + f" ({listing(self.look_for, 'or')})" * bool(self.look_for)

"""Steps that bring the many ways of writing a thing to one. What they cannot convert stays as it was."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from workbench.core.errors import FlowError, WorkbenchError
from workbench.core.kinds import Choice, ColumnName, ColumnNames, Count, Nested, Problem, Switch, Text, Texts
from workbench.core.words import counted
from workbench.flows.countries import country_of
from workbench.flows.data import Data
from workbench.flows.lookups import Cells, joined_on, looked_up, text_of, with_values, without
from workbench.flows.step import Step, own_name, read_like, reading_of
from workbench.flows.steps.columns import ChangeType
from workbench.flows.work import Work
from workbench.rules.limits import name_of
from workbench.sources.survey import DATE_FORMATS, RIVALS
from workbench.sparksql.parse import quote_text
from workbench.sparksql.readings import TIME_OF_DAY, day_format


class _Standard(Step):
    family = "Standardize"
    columns = ColumnNames(required=True, doc="Name the columns.")

    def standard(self, work: Work, names: list[str]) -> Data:
        raise NotImplementedError

    def run(self, work: Work) -> Data:
        names = [own_name(name, work.input) for name in self.columns]
        was = {name: f"dq_was_{n}" for n, name in enumerate(names)}
        inner = replace(
            work, main=work.computed({helper: f"concat({text_of(n)})" for n, helper in was.items()}), sql=""
        )
        made, work.sql = self.standard(inner, names), inner.sql
        # A cell that was rewritten on the way, and then did not convert, gets its own text back.
        spoilt = [name for name in names if (c := made.table.column(name)).unreadable and c.value_at is not None]
        if spoilt:
            table, values = with_values(work, made, spoilt)
            texts = {was[name]: f"if({values[name]} IS NULL, {was[name]}, NULL)" for name in spoilt}
            table = work.computed(texts, replace(made, table=table)).table
            columns = (
                replace(c, text_at=table.column(was[c.name]).value_at) if c.name in spoilt else c for c in table.columns
            )
            made = without(replace(made, table=table.changed(columns=tuple(columns))), values.values())
        return work.changed(without(made, was.values()), names)


def _as_type(work: Work, data: Data, names: list[str], **settings: Any) -> Data:
    (step := ChangeType()).fill({"columns": names, **settings})
    return step.run(replace(work, main=data))


def _rewritten(work: Work, data: Data, name: str, answer: Callable[..., Cells | None], *more: str) -> tuple[Data, int]:
    """With each text of a column as `answer` gives it, and how many got no answer."""
    results = {name: f"coalesce(found.v0, {text_of(name, 'input')})"}
    return looked_up(work, data, [name, *more], lambda *cells: (None,) if cells[0] is None else answer(*cells), results)


class Dates(_Standard):
    """Turns dates that are written in many ways into real ones. One such as 03/04/2026 is never guessed.

    A year of two digits is from 1969 to 2068.
    """

    kind, title = "standardize_dates", "Standardize dates"
    example = "{columns: [order_date, ship_date], order: day_first}"
    order = Choice(("day_first", "month_first"), doc="For 03/04/2026. If left out, as the column is read, if it says.")
    formats = Texts(label="Other formats", doc="Tried before the usual ones: yyyyMMdd.")
    to = Choice({"date": "any time of day is dropped", "timestamp": ""}, "date", doc="The type.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        try:
            list(map(day_format, self.formats))
        except WorkbenchError as error:
            yield Problem("formats", str(error))

    def standard(self, work: Work, names: list[str]) -> Data:
        data = work.input
        for name in names:
            reading = data.table.column(name).reading
            known = "" if reading is None or reading.assumed else reading.date_format[:3]
            order = self.order or (
                "day_first" if re.fullmatch(r"dd\W", known) else "month_first" if re.fullmatch(r"MM\W", known) else ""
            )
            data, _ = _rewritten(work, data, name, self._reader(order))
        return _as_type(work, data, names, to=self.to, date_format="yyyy-MM-dd")

    def _reader(self, order: str) -> Callable[[str], Cells | None]:
        doubtful = {name for rivals in RIVALS for name in rivals} | {"dd.MM.yyyy", "MM.dd.yyyy", "dd.MM.yy", "yy/MM/dd"}
        liked = [
            name
            for name in DATE_FORMATS
            if name in doubtful and name[:2] == {"day_first": "dd", "month_first": "MM"}.get(order)
        ]
        usual = [name for name in DATE_FORMATS if name not in ("yy/MM/dd", "yy-MM-dd")]
        rounds = [
            [day_format(name).codes for name in names] for names in (*([one] for one in self.formats), liked, usual)
        ]

        def read(text: str) -> Cells | None:
            timed = re.search(f"(?:{TIME_OF_DAY})$", text := " ".join(text.split()))
            day = re.sub(r"(?i)(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", "", text[: timed.start()] if timed else text)
            for formats in rounds:
                days = set()
                for codes in formats:
                    with suppress(ValueError):
                        found = datetime.strptime(day, codes := codes.replace("%-", "%"))
                        days |= {found.date()} if not day.isdigit() or found.strftime(codes) == day else set()
                if days:
                    time = timed[0] if timed and self.to == "timestamp" else ""
                    return (days.pop().isoformat() + time,) if len(days) == 1 else None
            return None

        return read


class Numbers(_Standard):
    """Turns numbers that are written as money, in groups or with a unit into real ones."""

    kind, title = "standardize_numbers", "Standardize numbers"
    example = "{columns: [quantity], drop_text: true}"
    decimal_mark = Choice((".", ","), doc="How they are written. If left out, it is worked out.")
    drop_text = Switch(False, label="Drop the text round a number", doc="Whether 12 oz. is 12. No unit is converted.")
    percent = Choice(
        {"divide": "5% is 0.05", "drop": "5% is 5"}, "divide", label="A percent sign", doc="What it means."
    )
    decimals = Count(label="Round to decimals", doc="If left out, nothing is rounded.")

    def run(self, work: Work) -> Data:
        real = [name for name in self.columns if name.lower() in work.input.table.origin.found.get("points", ())]
        if real and self.decimal_mark == ",":
            raise FlowError(
                f"{real[0]} has real numbers from a workbook, which that mark would misread. "
                "Leave decimal_mark out, and replace the commas by points in a step above."
            )
        return super().run(work)

    def standard(self, work: Work, names: list[str]) -> Data:
        number = r"[-+−]?(?:[0-9]{1,3}(?:[.,' ][0-9]{3})+(?:[.,][0-9]+)?|[0-9]+(?:[.,][0-9]+)?|[.,][0-9]+)"
        word = r"(?:\p{L}+[.:]?\s*)"
        around = rf"^\s*{word}*({number})\s*\p{{L}}[^0-9]*$|^\s*{word}+({number})\s*$"
        cuts = [*[(around, "$1$2")] * self.drop_text, *[(rf"^\s*({number})\s*%\s*$", "$1")] * (self.percent == "drop")]
        written = [c.name for c in map(work.input.table.column, names) if c.text_at is not None or not c.type.is_number]
        texts, by_mark = {name: text_of(name) for name in written}, defaultdict[str, list[str]](list)
        for pattern, kept in cuts:
            texts = {name: f"regexp_replace({text}, {quote_text(pattern)}, '{kept}')" for name, text in texts.items()}
        for name in written:
            by_mark[self.decimal_mark or reading_of(work.input.table.column(name)).get("decimal_mark", "")].append(name)
        scaled = quote_text(
            r"(?i:minus|negative|thousand|illion|[0-9] ?(?:k|bn|mn|mio)\b)|[0-9][MB]\b"
        )  # these are no units
        data = work.computed(
            {name: f"if({text_of(name)} RLIKE {scaled}, {text_of(name)}, {text})" for name, text in texts.items()}
        )
        for mark, alike in by_mark.items():
            data = _as_type(work, data, alike, to="number", decimal_mark=mark)
        rounded = {name: f"round({name_of(name)}, {self.decimals})" for name in names if self.decimals is not None}
        return work.computed(rounded, data) if rounded else data


class Booleans(_Standard):
    """Turns yes, Y, 1, on, oui and the like into true, and their opposites into false."""

    kind, title = "standardize_booleans", "Standardize booleans"
    example = "{columns: [status], true_words: [delivered], false_words: [new, shipped]}"
    true_words = Texts(label="Other words for true", doc="Their letter case does not count.")
    false_words = Texts(label="Other words for false", doc="They come before the usual ones.")

    def standard(self, work: Work, names: list[str]) -> Data:
        def word(name: str) -> str:
            lists = (("true", self.true_words), ("false", self.false_words), ("true", ["on"]), ("false", ["off"]))
            pairs = ((quote_text(text.strip().lower()), truth) for truth, texts in lists for text in texts)
            cases = " ".join(f"WHEN {text} THEN '{truth}'" for text, truth in pairs)
            return f"CASE lower(trim({name_of(name)})) {cases} ELSE {text_of(name)} END"

        return _as_type(work, work.computed({name: word(name) for name in names}), names, to="boolean")


class Phones(_Standard):
    """Writes valid phone numbers in one form."""

    kind, title = "standardize_phones", "Standardize phone numbers"
    example = "{columns: [order_id], country: GB}"
    country = Text(doc="For numbers without +: a code or a name.")
    country_column = ColumnName(label="Or its column", doc="Where that names a country, it is used instead.")
    form = Choice(
        {"e164": "+442079460000", "international": "+44 20 7946 0000", "national": "020 7946 0000"},
        "e164",
        doc="The form.",
    )

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.country and not country_of(self.country):
            yield Problem("country", f"country must be a country's code or name, such as GB, not {self.country}.")

    def standard(self, work: Work, names: list[str]) -> Data:
        import phonenumbers

        data = work.input

        def written(text: str, place: str | None = None) -> Cells | None:
            region = country_of(place) or country_of(self.country)
            try:
                number = phonenumbers.parse(text if region else re.sub(r"^\s*00", "+", text), region)
            except phonenumbers.NumberParseException:
                return None
            has_words = re.search(r"(?i)[^\W\d]{2}", re.sub(r"(?i)tel|ext\w*", "", text))
            if has_words or not phonenumbers.is_valid_number(number):
                return None
            abroad = region and phonenumbers.country_code_for_region(region) != number.country_code
            form = "international" if abroad and self.form == "national" else self.form
            shown = phonenumbers.format_number(number, getattr(phonenumbers.PhoneNumberFormat, form.upper()))
            return (f"{shown} ext. {number.extension}" if number.extension and form == "e164" else shown,)

        for name in names:
            data, lacking = _rewritten(work, data, name, written, *filter(None, [self.country_column]))
            work.notes += [f"{counted(lacking, 'cell')} of {name} did not convert, kept as typed."] * bool(lacking)
        return data


class Spellings(Nested):
    """Texts, each with the one that takes its place."""


class MergeSpellings(_Standard):
    """Replaces spellings by the ones that you have accepted. In the app, review the clusters to fill it in."""

    kind, title = "merge_spellings", "Merge spellings"
    example = "{columns: [status], mapping: {Shiped: shipped, 'shipped ': shipped}}"
    mapping = Spellings(required=True, doc="Review the clusters, or map each spelling to the right one.")

    def standard(self, work: Work, names: list[str]) -> Data:
        data, answers = work.input, dict[Cells, Cells]({(old,): (new or None, "") for old, new in self.mapping.items()})
        for name in names:
            data = joined_on(
                work, data, [name], answers, 2, {name: f"if(found.v1 IS NULL, {text_of(name, 'input')}, found.v0)"}
            )
        return read_like(work, data, map(work.input.table.column, names))

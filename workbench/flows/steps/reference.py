"""Steps that look rows up in reference data. None calls an outside service."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from workbench.core.errors import FlowError, suggestion
from workbench.core.kinds import Choice, ColumnName, ColumnNames, Problem, Switch, TableName, Text, TheirColumns
from workbench.core.types import STRING
from workbench.core.words import counted, listing
from workbench.flows.addresses import LEVELS, Gazetteer, Place, squeezed
from workbench.flows.countries import country_as, country_of
from workbench.flows.data import Data
from workbench.flows.lookups import (
    Cells,
    answered,
    distinct,
    fetched,
    joined_on,
    looked_up,
    text_of,
    with_results,
    without,
)
from workbench.flows.step import Step, key_problems, own_name
from workbench.flows.steps.missing import Fill
from workbench.flows.work import Work
from workbench.rules.limits import name_of
from workbench.sources.table import Table
from workbench.sparksql.parse import quote_text

_HEADS = {
    "number": ("number",), "street": ("street",), "city": ("city", "placename"), "region": ("region", "adminname1"),
    "postcode": ("postcode", "postalcode"), "country": ("country", "countrycode"), "latitude": ("lat", "latitude"),
    "longitude": ("lon", "longitude"),
}  # fmt: skip


class _Referring(Step):
    family, reshapes, works_on = "Reference data", True, ()
    reference = TableName(label="Reference table", doc="A table of the workspace. It may be imported later.")

    def looked_for(self, work: Work, what: str) -> Table | None:
        """Without it the step is an error, but still gives its columns to the steps below."""
        if work.home.has(self.reference):
            return work.table(self.reference)
        work.stop = (
            f"It needs {what}, and {f'the workspace has no {self.reference}' if self.reference else 'none is chosen'}. "
            f"Add one as a table (workbench import FILE --as {self.reference or 'SCHEMA.TABLE'})."
        )
        return None


class Enrich(_Referring):
    """Adds columns from a reference table, or fills the blanks of those that are there. No row is lost or repeated."""

    kind, title = "enrich", "Enrich"
    counterparts = (("keys", "other_keys"),)
    reads_whole_rows = True
    example = "{reference: samples.products, keys: [sku], bring: [category, list_price]}"
    keys = ColumnNames(required=True, doc="Name the columns to look up.")
    other_keys = TheirColumns(label="Its keys", doc="If left out, the columns of the same names.")
    bring = TheirColumns(
        required=True, doc="Name its columns to bring. Of rows with the same key, the first gives them."
    )
    loosely = Switch(False, label="Ignore case and edge spaces", doc="For keys that are text.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        yield from key_problems(self.keys, self.other_keys)

    def columns_needed(self) -> list[str]:
        return list(self.keys)

    def run(self, work: Work) -> Data:
        data, wanted = work.input, self.other_keys or self.keys
        if (table := self.looked_for(work, f"a reference table with {listing([*wanted, *self.bring])}")) is None:
            return work.computed({name: "cast(NULL AS string)" for name in self.bring if not data.table.find(name)})
        for name in (name for name in (*wanted, *self.bring) if not table.find(name)):
            raise FlowError(f"{self.reference} has no column {name}.{suggestion(name, table.names, listed='It has')}")

        pairs = zip(map(data.table.column, self.keys), map(table.column, wanted), strict=True)
        as_text = [STRING in (ours.type, theirs.type) for ours, theirs in pairs]  # 1234 is not 01234

        def keys(columns: list[str], side: str = "") -> list[str]:
            cells = (
                text_of(n, side) if is_text else f"{side}.".lstrip(".") + name_of(n)
                for n, is_text in zip(columns, as_text, strict=True)
            )
            return [
                f"lower(trim({cell}))" if self.loosely and is_text else cell
                for cell, is_text in zip(cells, as_text, strict=True)
            ]

        theirs, brought = ", ".join(keys(wanted)), list(dict.fromkeys(table.column(name).name for name in self.bring))
        filling = {own_name(name, data): f"dq_brought_{n}" for n, name in enumerate(brought) if data.table.find(name)}
        results = {filling.get(own_name(name, data), name): f"found.{name_of(name)}" for name in brought}
        same = " AND ".join(map("{} = {}".format, keys(self.keys, "input"), keys(wanted, "found")))
        firsts = f"(SELECT * FROM reference QUALIFY row_number() OVER (PARTITION BY {theirs} ORDER BY NULL) = 1)"
        made = with_results(work, data, results, f"FROM input\nLEFT JOIN {firsts} AS found ON {same}", reference=table)
        for name, helper in filling.items():
            fill = Step.drafted({"kind": "fill", "columns": [name], "source": "column", "other": helper})[0]
            assert isinstance(fill, Fill)
            made = without(fill.run(replace(work, main=made, notes=[])), [helper])
        lookup = f"({', '.join(keys(self.keys))}) IN (SELECT {theirs} FROM reference"
        lacking = data.table.rows - len(work.matching(f"{lookup})", reference=table))
        several = len(work.matching(f"{lookup} GROUP BY {theirs} HAVING count(*) > 1)", reference=table))
        counts = ((lacking, "found no match"), (several, "matched several, and took the first"))
        work.notes += [f"{counted(rows, 'row')} {words}." for rows, words in counts if rows]
        return work.changed(made, brought)


class IdentifyCountry(Step):
    """Finds each row's country from names in many languages, ISO codes, or phone numbers that start with + or 00."""

    kind, title, family, reshapes = "identify_country", "Identify country", "Reference data", True
    example = "{columns: [channel], into: country}"
    columns = ColumnNames(required=True, doc="Name the columns to go by. The first that tells is used.")
    into = Text("country_code", doc="The column for the result. If it is there already, what is not identified stays.")
    form = Choice({"alpha_2": "DE", "alpha_3": "DEU", "name": "Germany"}, "alpha_2", doc="How it is written.")

    def run(self, work: Work) -> Data:
        def answer(*cells: str | None) -> Cells | None:
            code = next(filter(None, map(country_of, cells)), None)
            return (country_as(code, self.form),) if code else None

        data, name = work.input, own_name(self.into or "country_code", work.input)
        cell = f"coalesce(found.v0, {text_of(name, 'input')})" if data.table.find(name) else "found.v0"
        made, lacking = looked_up(work, data, self.columns, answer, {name: cell})
        work.notes += [f"The country of {counted(lacking, 'row')} is not known."] * bool(lacking)
        return work.changed(made, [name])


class VerifyAddress(_Referring):
    """Looks addresses up in an OpenAddresses or GeoNames table, for their standard form and their coordinates.

    It adds street, city, region, postcode, latitude, longitude and level, each after the prefix. The level is
    `address`, `street`, `postcode`, `city` or `none`. Below `address`, the coordinates are the middle of the places
    that match.
    """

    kind, title = "verify_address", "Verify and geocode address"
    reads_whole_rows = True
    runs_on_spark = False
    example = "{reference: samples.street_addresses, street: sku, city: channel}"
    street = ColumnName(doc="The street, with or without the house number.")
    number = ColumnName(label="House number", doc="If it has a column of its own.")
    city = ColumnName(doc="It needs this or the postcode.")
    postcode = ColumnName(doc="Its spaces and letter case do not count.")
    country = ColumnName(doc="For a reference table of several countries.")
    prefix = Text("verified_", label="Prefix of the new columns", doc="It must give names that are free.")

    def problems(self) -> Iterator[Problem]:
        if not (self.city or self.postcode):
            yield Problem("postcode", "Name the column of the postcode, of the city, or both.")

    def run(self, work: Work) -> Data:
        data, parts = work.input, ("street", "city", "region", "postcode", "latitude", "longitude", "level")
        results = {
            self.prefix + part: f"cast(found.v{n} AS {'double' if 'itude' in part else 'string'})"
            for n, part in enumerate(parts)
        }
        if taken := [name for name in results if data.table.find(name)]:
            raise FlowError(f"Its input already has {listing(taken)}. Set prefix.")
        roles = {
            key: getattr(self, key) for key in ("street", "number", "city", "postcode", "country") if getattr(self, key)
        }
        asked = distinct(work, data, list(roles.values()))
        table = self.looked_for(work, "an address table (OpenAddresses) or a postcode table (GeoNames)")
        wanted = {key: {cells[n] for cells in asked} for n, key in enumerate(roles) if key in ("city", "postcode")}
        known = Gazetteer(self._places(work, table, wanted) if table else ())

        def answer(*cells: str | None) -> Cells:
            given = dict(zip(roles, cells, strict=True))
            line, number, city, postcode = (given.get(key) or "" for key in ("street", "number", "city", "postcode"))
            return known.find(line, number, city, postcode, country_of(given.get("country")) or "")

        answers, levels = answered(asked, answer)[0], Counter[str | None]()
        for cells, rows in asked.items():
            levels[answers[cells][-1]] += rows
        work.notes += [
            f"Matched at the levels: {', '.join(f'{n} {levels[n]:,}' for n in LEVELS if levels[n])}."
        ] * bool(levels)
        return work.changed(joined_on(work, data, list(roles.values()), answers, len(parts), results), results)

    def _places(self, work: Work, table: Table, wanted: dict[str, set[str | None]]) -> Iterator[Place]:
        """Only those of the cities and postcodes that are asked for leave the engine."""
        heads = {squeezed(name): name for name in table.names}
        columns = {part: heads[head] for part, known in _HEADS.items() for head in known if head in heads}
        points = [column.name for column in table.columns[3:] if column.label == "number"][-2:]
        if table.names[0] == "column_1" and len(points) == 2:  # GeoNames has no header, and may have empty columns
            leading = zip(
                ("country", "postcode", "city", "region"), table.names[: table.names.index(points[0])], strict=False
            )
            columns = dict(leading) | {"latitude": points[0], "longitude": points[1]}
        if not {"latitude", "longitude"} <= columns.keys() or not wanted.keys() & columns.keys():
            raise FlowError(
                f"{self.reference} needs LAT, LON, and POSTCODE or CITY, as in OpenAddresses. Import a GeoNames file, "
                "which has no header, with --header-row 0."
            )
        tests = ["FALSE"]
        for part in wanted.keys() & columns.keys():
            asked, text = set(map(squeezed, wanted[part])), text_of(columns[part])
            areas = fetched(work, f"SELECT DISTINCT {text} FROM reference", reference=table)
            if found := [quote_text(area) for (area,) in areas if area and squeezed(area) in asked]:
                tests.append(f"{text} IN ({', '.join(found)})")
        cells = (text_of(columns[part]) if part in columns else "''" for part in Place._fields[:-2])
        spot = (f"try_cast(replace({text_of(columns[part])}, ',', '.') AS double)" for part in Place._fields[-2:])
        query = f"SELECT {', '.join([*cells, *spot])} FROM reference WHERE {' OR '.join(tests)}"
        for row in fetched(work, query, reference=table):
            place = Place(*(cell or "" for cell in row))
            yield place._replace(country=country_of(place.country) or "")

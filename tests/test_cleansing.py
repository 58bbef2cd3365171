"""The steps that mend cells: rows in, rows out."""

import csv
import io
from datetime import time

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from flowing import flow, problems, rows, said
from helpers import typed

import workbench as wb
from workbench.flows.countries import country_of
from workbench.workspace.samples import load_samples


def source(*cells):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([("n", "x"), *enumerate(cells)])
    return f"t: {text.getvalue()}"


@pytest.mark.parametrize(
    ("step", "cells"),
    [
        ("trim", {" a\xa0 b\t": "a b", "\u200b ": None, "ok": "ok", None: None}),
        ("trim, inner: false", {" a  b ": "a  b"}),
        ("characters, classes: [spaces], characters: ']^-\\'", {"a ]b^-\\": "ab", "-": None}),
        ("characters, mode: keep, classes: [letters, digits]", {"é-1 ü!": "é1ü"}),
        ("pad, length: 4", {"12": "0012", "123456": "123456", None: None}),
        ("pad, length: 3, side: right, character: _", {"a": "a__"}),
        ("substring, start: -3, length: 2", {"abcdef": "de", None: None}),
        ("case, to: title", {"smith-JONES": "Smith-Jones", None: None}),
        ("placeholders", {" N/A ": None, "NA": "NA", " ": None, "5": "5"}),
        ("placeholders, words: [-99]", {"-99": None, "1": "1"}),
        ("fill, value: none", {None: "none", "a": "a"}),
        ("fill, value: 0.5", {None: "0,5", "1,25": "1,25", "2,5": "2,5"}),
        ("fill, source: median", {"1": "1", None: "2.5", "4": "4", "oops": "oops"}),
        ("fill, value: 0", {"1.5": "1.5", None: "0"}),
        ("fill, source: median", {"-1": "-1", "1": "1", None: "0"}),
        ("fill, source: median", {"100": "100", "300": "300", None: "200"}),
        ("fill, source: above", {"1": "1", "2": "2", "oops": "oops", None: "2"}),
        ("standardize_numbers, drop_text: true", {"1.5": "1.5", "2.5": "2.5", "3.5": "3.5", "1,5 kg": "1,5 kg", "5k": "5k"}),
        ("standardize_dates, order: day_first, to: timestamp", {"03/04/2026 25:61": "03/04/2026 25:61"}),
        ("fill, source: above", {"a": "a", "b": "b", None: "b"}),
        ("fill, source: column, other: n", {"70": "70", None: "1"}),
        ("standardize_dates", {"3rd Sept 2026": "2026-09-03", "25.12.2026": "2026-12-25", "March 4, 2026": "2026-03-04",
                               "03/04/2026": "03/04/2026", "2026-01-01": "2026-01-01", "2026-02-30": "2026-02-30"}),
        ("standardize_dates, order: month_first", {"03/04/2026": "2026-03-04", "25/12/2026": "2026-12-25"}),
        ("standardize_dates, to: timestamp, formats: [yyyyMMdd]", {"20260304 1:30 pm": "2026-03-04 13:30:00"}),
        ("standardize_numbers", {"$1,200.50": "1200.50", "(3)": "-3.00", "5%": "0.05", "2 kg": "2 kg"}),
        ("standardize_numbers, drop_text: true", {"12 oz.": "12", "approx. 7": "7", "2 x 3": "2 x 3"}),
        ("standardize_numbers, percent: drop, decimals: 2", {"0.054000006%": "0.05", "1.239": "1.24", "x%": "x%"}),
        ("standardize_booleans, true_words: [x]", {"Y": "true", " X": "true", "0": "false", "off": "false", "hm": "hm"}),
        ("standardize_phones, country: UK", {"020 7946 0018": "+442079460018", "001 202 555 0142": "+12025550142", "12": "12"}),
        ("standardize_phones, form: national", {"+44 20 7946 0018": "020 7946 0018", "020 7946 0019": "020 7946 0019"}),
        ("merge_spellings, mapping: {Leds: Leeds, '?': }", {"Leds": "Leeds", "leds": "leds", "?": None, None: None}),
        ("identify_country, into: x", {"Deutschland": "DE", "U.S.A.": "US", "+33 1 42 68 53 00": "FR", "Mars": "Mars"}),
    ],
)  # fmt: skip
def test_cells_and_the_count_of_those_that_changed(step, cells):
    workflow = flow(source(*cells), f"{{name: it, columns: [x], kind: {step}}}")
    assert typed(wb.preview(workflow, "it").table)["x"] == list(cells.values())
    assert wb.run(workflow).steps[1]["changed_cells"] == sum(old != new for old, new in cells.items())


def test_what_does_not_convert_is_reported():
    for kind in ("dates", "numbers", "booleans", "phones"):
        run = wb.run(flow(source("what", None), f"{{name: it, kind: standardize_{kind}, columns: [x]}}"))
        assert run.notes[-1] == "it: 1 cell of x did not convert, kept as typed."


def test_unreadable_cells_spoil_nothing_else():
    table = "t: g,day,n\n1,2026-01-01,1\n1,2026-01-02,oops\n2,2026-01-03,\n3,soon,7\n"
    for step, expected in (
        (
            "kind: consolidate, group_by: [g], best: most_recent, date: day",
            ["1,2026-01-02,1", "2,2026-01-03,", "3,soon,7"],
        ),
        (
            "kind: fill, columns: [n], source: median",
            ["1,2026-01-01,1", "1,2026-01-02,oops", "2,2026-01-03,4", "3,soon,7"],
        ),
    ):
        workflow = flow(table, f"{{name: it, {step}}}")
        assert rows(workflow)[1:] == expected
        found = wb.preview(workflow, "it").table
        assert (found.column("day").unreadable, found.column("n").type.is_number) == (1, True)


def test_a_comma_is_refused_for_a_workbooks_real_numbers():
    book = openpyxl.Workbook()
    for cell in ("x", 1.234, 2.5, "1,5"):
        book.active.append([cell])
    book.save("t.xlsx")
    steps = "{kind: source, path: t.xlsx}", "{kind: standardize_numbers, columns: [x], decimal_mark: ','}"
    assert "real numbers from a workbook" in said(flow(*steps))


def test_stored_values_are_left_alone():
    data = pa.table({"x": [1e-15, float("nan"), 1.234], "at": [time(9), time(10), None]})
    pq.write_table(data, "t.parquet")
    for step in (
        "trim, columns: [x, at]",
        "standardize_numbers, columns: [x], decimal_mark: ','",
        "consolidate, group_by: [x]",
    ):
        workflow = flow("{kind: source, path: t.parquet}", f"{{name: it, kind: {step}}}")
        assert wb.preview(workflow, "it").table.to_arrow().schema == data.schema
        assert wb.run(workflow).steps[1]["changed_cells"] == 0


def test_exact_numbers_match_by_value_and_a_text_key_by_its_text(home, file):
    workflow = flow(source("-5.0", "5.0", "5"), "{name: it, kind: match, exact: [x]}")
    assert typed(wb.preview(workflow, "it").table)["group_id"] == list("122")
    home.import_table(file("x,k\n01234,a\n1234,b\n1E3,c\n"), "ref.codes")
    workflow = flow(source("1234", "1000"), "{name: it, kind: enrich, reference: ref.codes, keys: [x], bring: [k]}")
    assert rows(workflow, workspace=home)[1:] == ["0,1234,b", "1,1000,"]


def test_filling_within_groups():
    table = "t: g,x\na,1\nb,\na,\nb,7\nb,8\nb,8\na,2\nc,\n"
    for how, expected in (
        ("above", "1 - 1 7 8 8 2 -"),
        ("most_common", "1 8 1 7 8 8 2 -"),
        ("median", "1 8 1.5 7 8 8 2 -"),
    ):
        workflow = flow(table, f"{{name: it, kind: fill, columns: [x], source: {how}, group_by: [g]}}")
        assert " ".join(cell or "-" for cell in typed(wb.preview(workflow, "it").table)["x"]) == expected
    with pytest.raises(wb.RunError, match="soon is not one"):
        wb.run(flow(table, "{kind: fill, columns: [x], value: soon}"))


def test_splitting_and_merging_columns():
    table = "t: city,state\nSaint Louis MO,\nLos Angeles,CA\n"
    split = "{name: it, kind: split_column, column: city, into: [city, state], from_end: true, where: state IS NULL}"
    assert rows(flow(table, split))[1:] == ["Saint Louis,MO", "Los Angeles,CA"]
    assert rows(flow(source("a.b.c", "d"), "{name: it, kind: split_column, column: x, separator: ., into: [p, q]}"))[1:] == [
        "0,a.b.c,a,b.c", "1,d,d,",
    ]  # fmt: skip
    both = flow("t: a,b\nx y,z\n", "{name: it, kind: split_column, columns: [a, b], into: [p, q]}")
    assert rows(both) == ["a,b,a_p,a_q,b_p,b_q", "x y,z,x,y,z,"]
    merged = rows(flow(table, "{name: it, kind: merge_columns, columns: [city, state], separator: /, into: both}"))
    assert [line.split(",")[-1] for line in merged] == ["both", "Saint Louis MO", "Los Angeles/CA"]


def test_clusters():
    table = wb.read(
        flow(
            source(
                *["São Paulo"] * 3, "sao  paulo", "Paulo, Sao", "Sao Palo", "NY", "NJ", "Vintage 2011", "Vintage 2012"
            )
        )["steps"][0]["path"]
    )
    assert wb.clusters(table, "x") == [[("São Paulo", 3), ("sao  paulo", 1), ("Paulo, Sao", 1)]]
    assert [len(cluster) for cluster in wb.clusters(table, "x", 1)] == [4]


def test_deduplicate():
    table = "t: id,x\n1,a\n1,a\n1,b\n,\noops,a\nnope,a\n2,\n2,\n3,c\n4,c\n"
    assert rows(flow(table, "{name: it, kind: deduplicate}"))[1:] == [
        "1,a",
        "1,b",
        "oops,a",
        "nope,a",
        "2,",
        "3,c",
        "4,c",
    ]
    assert rows(flow(table, "{name: it, kind: deduplicate, columns: [x], keep: last}"))[1:] == [
        "1,b",
        "nope,a",
        "2,",
        "4,c",
    ]


PEOPLE = """t: name,mail,town,seen,origin
Ann Lee,ann@x.example,Leeds,2026-01-01,web
Bo Ek,bo@y.example,Oslo,2026-01-02,web
ANN  LEA,,Leeds,2026-03-01,shop
Ann Lee,anne@x.example,Oslo,2026-02-01,crm
Ann Lee,ann@x.example,,,web
,,Oslo,,web
"""


@pytest.mark.parametrize(
    ("how", "groups"),
    [
        ("fuzzy: [name, mail]", "121113"),
        ("fuzzy: [name, mail], threshold: 100", "123415"),
        ("fuzzy: [name], exact: [town]", "121345"),
        ("exact: [name]", "123114"),
        ("fuzzy: [name], blocks: [town, origin]", "121314"),
    ],
)
def test_match_and_group(how, groups):
    found = typed(wb.preview(flow(PEOPLE, f"{{name: it, kind: match, {how}}}"), "it").table)
    assert ("".join(found["group_id"]), found["group_size"][0]) == (groups, str(groups.count("1")))


@pytest.mark.parametrize(
    ("how", "record"),
    [
        ("best: most_complete", "Ann Lee,ann@x.example,Leeds,2026-01-01,web"),
        ("best: most_recent, date: seen", "ANN  LEA,anne@x.example,Leeds,2026-03-01,shop"),
        ("best: by_source, source: origin, sources: [CRM], columns: {mail: most_frequent}", "Ann Lee,ann@x.example,Oslo,2026-02-01,crm"),
    ],
)  # fmt: skip
def test_consolidate(how, record):
    steps = "{kind: match, fuzzy: [name, mail]}", f"{{name: it, kind: consolidate, group_by: [group_id], {how}}}"
    found = rows(flow(PEOPLE, *steps))
    assert (len(found), found[1].startswith(record + ",1,4")) == (4, True), found
    assert len(rows(flow(PEOPLE, "{name: it, kind: consolidate, group_by: [seen]}"))) == 7


@pytest.mark.parametrize(
    ("text", "code"),
    [("NA", "NA"), ("n/a", None), ("the Netherlands", "NL"), ("Swedn ", None), ("Germnay", "DE"), ("Ixeland", None),
     ("Côte d’Ivoire", "CI"), ("840", "US"), ("+1 416 555 0100", "CA"), ("020 7946 0018", None), ("日本", "JP")],
)  # fmt: skip
def test_countries(text, code):
    assert country_of(text) == code


def test_match_counts_the_cells_that_it_fills():
    assert wb.run(flow(PEOPLE, "{kind: match, exact: [name]}")).steps[1]["changed_cells"] == 6 + 6 + 3


def test_enrich(home, file):
    home.import_table(file("code,town,land\nA,Oslo,NO\nA,Bergen,NO\nB,Leeds,GB\n"), "ref.codes")
    step = "{name: it, kind: enrich, reference: ref.codes, keys: [k], other_keys: [code], bring: [town, land], loosely: true}"
    workflow = flow("t: k,town\n a,\nB,York\nC,\n", step)
    assert rows(workflow, workspace=home) == ["k,town,land", " a,Oslo,NO", "B,York,GB", "C,,"]
    assert wb.run(workflow, workspace=home).notes[-2:] == [
        "it: 1 row found no match.",
        "it: 1 row matched several, and took the first.",
    ]


ADDRESSES = {
    "12 mill ln,,zz11aa": "12 Mill Lane,Aldermoor,Westshire,ZZ1 1AA,10.0,-29.9988,address",
    "Lanturn Ave 2 Apt 5,brackwater,": "2 Lantern Avenue,Brackwater,Eastshire,ZZ7 2AA,10.51,-29.4898,address",
    "3 N Quay Rd,Aldermoor,ZZ9 9ZZ": "3 North Quay Road,Aldermoor,Westshire,ZZ1 2AA,10.01,-29.9897,address",
    "99 St Anne St,Aldermoor,": "Saint Anne Street,Aldermoor,Westshire,ZZ1 3AA,10.02,-29.97955,street",
    "3 S Quay Rd,,ZZ1 2AA": ",Aldermoor,Westshire,ZZ1 2AA,10.01,-29.98955,postcode",
    ",Brackwater,": ",Brackwater,Eastshire,,10.505,-29.49455,city",
    "1 Mill Lane,Nowhere,": ",,,,,,none",
}
VERIFY = (
    "{name: it, kind: verify_address, reference: samples.street_addresses, street: line, city: town, postcode: code}"
)


def test_addresses_are_designed_without_their_reference_and_then_verified(home):
    workflow = flow(
        "t: line,town,code\n" + "\n".join(ADDRESSES), VERIFY, "{kind: filter, where: verified_latitude > 0}"
    )
    assert problems(workflow, workspace=home) == [("it", "error")]
    assert "the workspace has no samples.street_addresses" in said(workflow, workspace=home)
    with pytest.raises(wb.RunError) as error:
        wb.run(workflow, workspace=home)
    assert error.value.run.steps == []
    load_samples(home)
    assert rows(workflow, workspace=home)[1:] == [f"{given},{found}" for given, found in ADDRESSES.items()]


def test_a_geonames_table(home, file):
    lines = ("AT", "01010", "Ost", "48.2"), ("DK", "01010", "Nord", "55.7")
    text = "".join(f"{land}\t{code}\t{town}\tMid\t1\t\t\t\t\t{north}\t12.5\t4\n" for land, code, town, north in lines)
    home.import_table(file(text, "places.txt"), "samples.street_addresses", header_row=0)
    workflow = flow(
        "t: line,town,code,land\n,,01010,Denmark\n,,01010,\n,Ost,01010,\n", VERIFY.replace("}", ", country: land}")
    )
    found = typed(wb.preview(workflow, "it", workspace=home).table)
    assert (found["verified_latitude"], found["verified_level"]) == (
        ["55.7", None, "48.2"],
        ["postcode", "none", "postcode"],
    )


def test_a_violated_rule_offers_measured_repairs_for_the_tables_workflow(home, file):
    home.import_table(file("id,state\n1,open \n2,open\n3, shut\n4,OPEN\n5,shut\n"), "a.t")
    known = {"id": "known", "kind": "in_list", "column": "state", "values": ["open", "shut"]}
    home.add_rules("a.t", [known, {"id": "five", "category": "Validity", "expression": "id > 1 OR length(state) = 5"}])
    found = {repair.title: repair for repair in home.repairs("a.t", "known")}
    assert str(found["Trim"]) == "Trim clears 2 violations and creates 1"
    assert "Upper case" not in found
    for title in ("Trim", "Lower case"):
        workflow = home.workflows.mend("a.t", found[title].step)
    assert [step["kind"] for step in workflow.steps] == ["source", "trim", "case", "data_quality", "save_mv"]
    assert [rule["failed"] for rule in wb.run(workflow.name, workspace=home).rules] == [0, 1]
    assert typed(home.table("a.t"))["state"][0] == "open "


@pytest.mark.parametrize(
    ("cells", "expression", "title"),
    [
        (["a", "a", "a", "A"], "count(*) OVER (PARTITION BY x) > 1", "Lower case"),
        (["a", "A"], "x IN (SELECT x FROM this WHERE id = 0)", "Lower case"),
        (["a", ""], "x IS NOT NULL", "Filling with the value above"),
        (["a", "none"], "x IS NOT NULL", "Filling with the most common value"),
        (["about 12.5", "1.234 kg"], "id = 0 OR x < 2", "Taking the number out of its text"),
    ],
)
def test_a_repair_that_needs_the_passing_rows_is_offered(home, file, cells, expression, title):
    home.import_table(file("id,x\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))), "a.t", blanks=["none"])
    home.add_rules("a.t", [{"id": "r", "category": "Validity", "column": "x", "expression": expression}])
    assert {repair.title: repair.clears for repair in home.repairs("a.t", "r")}[title] == 1

"""Functions of JSON text."""

import re

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import DOUBLE, STRING
from workbench.sparksql.casts import cast
from workbench.sparksql.functions.registry import function
from workbench.sparksql.tree import Sql, expr, holds, when

_JSON_TEXT = r'"((?:[^"\\]|\\.)*)"'


def _is_json(text: Sql) -> Sql:
    """DuckDB alone would also let through NaN and a comma before a closing bracket."""
    bare = expr(STRING, "regexp_replace({}, {}, '0', 'g')", text, _JSON_TEXT)
    return holds(r"json_valid({}) AND NOT regexp_matches({}, '(?i),\s*[\]}}]|nan|inf')", text, bare)


def _document(text: Sql) -> Sql:
    """Valid JSON, or NULL. Spark allows single quotes and bare line breaks, and ignores what follows the end."""
    cut = expr(STRING, r"regexp_extract({}, '(?s)^.*[\]}}]')", text)
    mended = expr(STRING, "regexp_replace({}, {}, {}, 'g')", cut, _JSON_TEXT + r"|'([^'\"\\]*)'", r'"\1\2"')
    escaped = expr(STRING, "replace(replace(replace(piece, {}, '\\t'), {}, '\\n'), {}, '\\r')", "\t", "\n", "\r")
    pieces = "list_transform(regexp_extract_all({}, {}), lambda piece: if(starts_with(piece, '\"'), {}, piece))"
    mended = expr(STRING, f"array_to_string({pieces}, '')", mended, _JSON_TEXT + '|[^"]+|"', escaped)
    checked = when(_is_json(Sql("mended")), Sql("mended", type=STRING))
    return when(_is_json(text), text, expr(STRING, "list_transform([{}], lambda mended: {})[1]", mended, checked))


@function("json_array_length", "string")
def _json_length(text: Sql) -> Sql:
    template = "CASE WHEN json_type({0}) = 'ARRAY' THEN CAST(json_array_length({0}) AS INT) END"
    return expr(types.INT, template, _document(text))


@function("json_object_keys", "string")
def _json_keys(text: Sql) -> Sql:
    template = "CASE WHEN json_type({0}) = 'OBJECT' THEN json_keys({0}) END"
    return expr(types.array_of(STRING), template, _document(text))


@function("try_parse_json", "string")
def _parse_json(text: Sql) -> Sql:
    """As text, since DuckDB has no type like Spark's variant. An object with a repeated key is not valid."""
    document = when(holds("NOT regexp_matches({}, {})", text, r"^[^\"]*'"), _document(text))
    template = "CASE WHEN list_unique(json_keys({0})) = len(json_keys({0})) THEN CAST(json({0}) AS VARCHAR) END"
    return expr(STRING, template, document)


@function("get_json_object", "string text!")
def _json_value(text: Sql, path: str) -> Sql:
    step = r"\.([^.\[*]+)|\['([^'*]+)'\]|\[(\d+|\*)\]"
    if not re.fullmatch(rf"\$(?:{step})*", path) or path.count("*") > 1:
        raise SqlError("On DuckDB a JSON path is made of .name and [0] steps and at most one [*], as in $.items[*].n.")
    steps = [
        f"[{index}]" if index else '."' + (dotted or quoted).replace('"', '\\"') + '"'
        for dotted, quoted, index in re.findall(step, path)
    ]
    found = expr(STRING, "json_extract({}, {})", _document(text), "$" + "".join(steps))
    # A member that is null counts as missing. An element that is null is the text null.
    missing = "'null'" if steps and steps[-1][0] == "." else "''"
    if "*" in path:
        kept = expr(STRING, f"list_filter(CAST({{}} AS VARCHAR[]), lambda item: item <> {missing})", found)
        shown = "CASE WHEN len(found) > 1 THEN '[' || array_to_string(found, ',') || ']' ELSE found[1] END"
        return expr(STRING, f"list_transform([{{}}], lambda found: {shown})[1]", kept)
    shown = (
        "CASE WHEN starts_with(found, '\"') THEN json_extract_string(found, '$') "
        rf"WHEN regexp_matches(found, '^-?\d+[.eE]') THEN {{}} WHEN found = '-0' THEN '0' "
        f"ELSE nullif(found, {missing}) END"
    )
    number = cast(expr(DOUBLE, "TRY_CAST({} AS DOUBLE)", Sql("found")), STRING)
    return expr(STRING, "list_transform([CAST({} AS VARCHAR)], lambda found: " + shown + ")[1]", found, number)

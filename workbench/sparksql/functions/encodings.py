"""Hashes, Base64 and JSON."""

import re

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import STRING
from workbench.sparksql.casts import cast
from workbench.sparksql.functions.registry import define, function
from workbench.sparksql.tree import Sql, expr, holds, when

define("md5", "binary -> string", "md5({})")
define("sha sha1", "binary -> string", "sha1({})")
define(
    "base64",
    "binary -> string",
    r"rtrim(regexp_replace(to_base64({}), '(.{{76}})', '\1' || chr(13) || chr(10), 'g'), chr(13) || chr(10))",
)
define("unbase64", "string -> binary", r"from_base64(regexp_replace({}, '\s', '', 'g'))")

_JSON_TEXT = r'"((?:[^"\\]|\\.)*)"'


def is_json(text: Sql) -> Sql:
    """DuckDB alone would also let through NaN and a comma before a closing bracket."""
    bare = expr(STRING, "regexp_replace({}, {}, '0', 'g')", text, _JSON_TEXT)
    return holds(r"json_valid({}) AND NOT regexp_matches({}, '(?i),\s*[\]}}]|nan|inf')", text, bare)


def _document(text: Sql) -> Sql:
    """Valid JSON, or NULL. Spark allows single quotes, and ignores what follows the last bracket."""
    cut = expr(STRING, r"regexp_extract({}, '(?s)^.*[\]}}]')", text)
    mended = expr(STRING, "regexp_replace({}, {}, {}, 'g')", cut, _JSON_TEXT + r"|'([^'\"\\]*)'", r'"\1\2"')
    return when(is_json(text), text, when(is_json(mended), mended))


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


@function("sha2", "binary int!")
def _sha2(data: Sql, bits: int) -> Sql:
    if bits not in (0, 256):
        raise SqlError("sha2 has only 256 bits on DuckDB. Use sha2(x, 256), or the Spark engine.")
    return expr(STRING, "sha256({})", data)


@function("hex", "any")
def _hex(value: Sql) -> Sql:
    number = value.type.is_number
    return expr(STRING, "hex({})", cast(value, types.BIGINT if number else types.BINARY))


@function("get_json_object", "string text!")
def _json_value(text: Sql, path: str) -> Sql:
    step = r"\.([^.\[*]+)|\['([^'*]+)'\]|\[(\d+)\]"
    if not re.fullmatch(rf"\$(?:{step})*", path):
        raise SqlError("On DuckDB a JSON path is made of .name and [0] steps, as in $.items[0].price, without *.")
    steps = (
        f"[{index}]" if index else '."' + (dotted or quoted).replace('"', '\\"') + '"'
        for dotted, quoted, index in re.findall(step, path)
    )
    return expr(STRING, "json_extract_string({}, {})", _document(text), "$" + "".join(steps))

"""Hashes, encodings and URLs."""

import re

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import STRING
from workbench.sparksql.casts import cast
from workbench.sparksql.functions.registry import define, function
from workbench.sparksql.tree import Sql, expr, holds, listed, literal, when

define("md5", "binary -> string", "md5({})")
define("sha sha1", "binary -> string", "sha1({})")
define(
    "base64",
    "binary -> string",
    r"rtrim(regexp_replace(to_base64({}), '(.{{76}})', '\1' || chr(13) || chr(10), 'g'), chr(13) || chr(10))",
)
define(
    "unbase64",
    "string -> binary",
    "list_transform([regexp_replace({}, '[^A-Za-z0-9+/]', '', 'g')], "
    "lambda bare: from_base64(bare || repeat('=', 3 - (length(bare) + 3) % 4)))[1]",
)
define(
    "url_encode", "string -> string", "replace(replace(replace(url_encode({}), '%20', '+'), '%2A', '*'), '~', '%7E')"
)
define(
    "url_decode",
    "string -> string",
    "CASE WHEN regexp_matches({0}, '%([[:xdigit:]]?([^[:xdigit:]]|$))') "
    "THEN error('url_decode met a % without two digits.') "
    "ELSE url_decode(replace({0}, '+', ' ')) END",
)
define("unhex", "string -> binary", "CASE WHEN regexp_full_match({0}, '[[:xdigit:]]*') THEN unhex({0}) END")

# What java.net.URI accepts. A host that is no valid name or address still leaves the other parts readable.
_CHARACTER = r"(?:[\w\-!.~'()*;:@&=+$,{}]|%[[:xdigit:]]{{2}}|[^\x00-\x9f\pZ])"
_SCHEME, _BYTE = r"[A-Za-z][A-Za-z0-9+.-]*", r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_ANY, _IPV6 = _CHARACTER.format(r"/?\[\]"), r"\[[[:xdigit:].]*:[[:xdigit:]:.]+\]"
_URL = (
    rf"^(?:({_SCHEME}):)?(?://((?:{_CHARACTER.format('')}|{_IPV6})*))?({_CHARACTER.format('/')}*)"
    rf"(\?{_ANY}*)?(#{_ANY}*)?$"
)
_LABEL = r"(?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_NAME = rf"(?:[A-Za-z0-9]{_LABEL}\.)*[A-Za-z]{_LABEL}\.?|\d{_LABEL}\.?"
_HOST = rf"^(?:[^@]*@)?({_IPV6}|(?:{_BYTE}\.){{3}}{_BYTE}|{_NAME})(?::\d*)?$"


@function("parse_url try_parse_url", "string text! text!?")
def _parse_url(url: Sql, part: str, key: str | None = None) -> Sql:
    scheme, authority, path, query, fragment = (
        expr(STRING, "regexp_extract({}, {}, {})", url, _URL, n) for n in range(1, 6)
    )
    opaque = holds("regexp_matches({}, {})", url, f"^{_SCHEME}:[^/#]")
    parts = {
        "PROTOCOL": expr(STRING, "nullif({}, '')", scheme),
        "AUTHORITY": expr(STRING, "nullif({}, '')", authority),
        "HOST": expr(STRING, "nullif(regexp_extract({}, {}, 1), '')", authority, _HOST),
        "PATH": path,
        "FILE": expr(STRING, "{} || {}", path, query),
        "QUERY": expr(STRING, "substr(nullif({}, ''), 2)", query),
        "REF": expr(STRING, "substr(nullif({}, ''), 2)", fragment),
    }
    if part not in parts or (key is not None and (part != "QUERY" or not re.fullmatch(r"[\w.-]+", key))):
        raise SqlError(f"On DuckDB parse_url takes one of {', '.join(parts)}, and after QUERY a plain name.")
    found = parts[part]
    if key is not None:
        pair = f"(?:&|^){key}=([^&]*)"
        found = expr(STRING, "CASE WHEN regexp_matches({0}, {1}) THEN regexp_extract({0}, {1}, 1) END", found, pair)
    broken = f"^(?:(?:{_SCHEME}:)?//$|{_SCHEME}:(?:#|$))"
    named = holds("{} <> '' OR NOT regexp_matches({}, '^[^/?#]*:')", scheme, url)
    valid = holds("regexp_matches({0}, {1}) AND NOT regexp_matches({0}, {2}) AND {3}", url, _URL, broken, named)
    return when(valid if part in ("PROTOCOL", "REF") else holds("{} AND NOT {}", valid, opaque), found)


@function("crc32", "binary")
def _crc32(data: Sql) -> Sql:
    table = list(range(256))
    for _ in range(8):
        table = [(entry >> 1) ^ (0xEDB88320 * (entry & 1)) for entry in table]
    template = (
        "xor(list_reduce(list_transform(regexp_extract_all(hex({}), '..'), lambda pair: CAST('0x' || pair AS BIGINT)), "
        "lambda total, byte: xor([{}][(xor(total, byte) & 255) + 1], total >> 8), 4294967295), 4294967295)"
    )
    return expr(types.BIGINT, template, data, listed(map(literal, table)))


@function("encode", "string text!")
def _encode(text: Sql, charset: str) -> Sql:
    check_charset(charset)
    return cast(text, types.BINARY)


def check_charset(charset: str) -> None:
    if charset.upper() != "UTF-8":
        raise SqlError("DuckDB encodes and decodes 'UTF-8' only. Other character sets need the Spark engine.")


@function("sha2", "binary int!")
def _sha2(data: Sql, bits: int) -> Sql:
    if bits not in (0, 256):
        raise SqlError("sha2 has only 256 bits on DuckDB. Use sha2(x, 256), or the Spark engine.")
    return expr(STRING, "sha256({})", data)


@function("hex", "any")
def _hex(value: Sql) -> Sql:
    number = value.type.is_number
    return expr(STRING, "hex({})", cast(value, types.BIGINT if number else types.BINARY))

"""The shape of a text: A for a capital, a for any other letter, 9 for a digit, and every other sign as it is."""

import re
from itertools import groupby

import numpy as np
import pyarrow as pa

from workbench.engines import duck, spool
from workbench.profiling.facts import Counted
from workbench.profiling.tally import Tally
from workbench.sparksql.tree import clause, source

LONGEST = 30
MOST_SHAPES = 20
_OTHER_LETTERS = r"[\p{Ll}\p{Lt}\p{Lm}\p{Lo}]"
_CLASSES = {"A": r"\p{Lu}", "a": _OTHER_LETTERS, "9": r"\d"}
_IN_ASCII = (
    r"CASE WHEN strlen({0}) = length({0}) THEN {0} ELSE regexp_replace(regexp_replace({0}, '\p{{Lu}}', 'A', 'g'), '"
    + _OTHER_LETTERS.replace("{", "{{").replace("}", "}}")
    + "', 'a', 'g') END"
)
_SIGNS = bytes(
    ord("A" if sign.isupper() else "a" if sign.islower() else "9") if sign.isalnum() else sign[0]
    for sign in (bytes([byte]) for byte in range(256))
)


def shapes_of(tally: Tally) -> list[Counted]:
    """The most common ones. Bytes are swapped by a table, which is some twenty times faster than by patterns."""
    storage, _ = spool.keep(map(_shaped, tally.pieces(_IN_ASCII, LONGEST)))
    query = "SELECT c0, sum(c1) FROM {} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {}"
    return duck.fetch_rows(clause(query, source(storage), MOST_SHAPES))


def _shaped(piece: pa.Table) -> pa.Table:
    texts = piece[0].combine_chunks()
    valid, offsets, data = texts.buffers()
    swapped = pa.py_buffer(np.frombuffer(_SIGNS, np.uint8)[np.frombuffer(data or b"", np.uint8)])
    shapes = pa.Array.from_buffers(texts.type, len(texts), [valid, offsets, swapped], offset=texts.offset)
    return pa.Table.from_arrays([shapes, piece[1]], ["shape", "rows"])


def shape_pattern(shape: str) -> str:
    """The regular expression of just the texts that have this shape."""
    runs = ((_CLASSES.get(sign) or escaped(sign), len(list(run))) for sign, run in groupby(shape))
    return "".join(sign + f"{{{size}}}" * (size > 1) for sign, size in runs)


def escaped(text: str) -> str:
    """For Java's patterns, and easier to read than Python's own escapes."""
    plain = re.sub(r"[\\.^$|?*+()\[\]{}]", r"\\\g<0>", text)
    return re.sub(r"[\x00-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", plain)

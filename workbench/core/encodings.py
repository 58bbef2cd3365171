"""Which of the encodings that Western programs write a file is in."""

import codecs

from charset_normalizer import from_bytes


def is_wide(data: bytes) -> bool:
    return data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) or data[:1000].count(0) * 5 > len(data[:1000])


def encoding_of(data: bytes) -> str | None:
    """Of those that fit, UTF-8 wins: other text is almost never valid UTF-8, but a short file can look odd in it."""
    candidates = ["utf_16", "utf_16_le", "utf_16_be"] if is_wide(data) else ["utf_8", "cp1252"]
    fitting = from_bytes(data, cp_isolation=candidates, threshold=100, preemptive_behaviour=False)
    best = min(fitting, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    return None if best is None else codecs.lookup(best.encoding).name

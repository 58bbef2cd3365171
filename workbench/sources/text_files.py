"""A text file, packed or not, as UTF-8 in pieces."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from charset_normalizer import from_bytes

from workbench.core.errors import ReadError
from workbench.core.jobs import checkpoint
from workbench.core.specs import ENCODINGS
from workbench.sources import limits

PIECE_BYTES = 8_000_000
_SAMPLE_BYTES = 65_536


def _bytes(path: Path, doing: str = "") -> Iterator[bytes]:
    size, unpacked = path.stat().st_size, 0
    with path.open("rb") as raw:
        packed = raw.peek(2)[:2] == b"\x1f\x8b"
        file = gzip.GzipFile(fileobj=raw) if packed else raw
        try:
            while piece := file.read(PIECE_BYTES):
                checkpoint(doing, raw.tell() / size)
                unpacked += len(piece)
                most = min(max(200_000_000, raw.tell() * limits.ARCHIVE_RATIO), limits.UNPACKED_ARCHIVE_BYTES)
                if packed and unpacked > most:
                    raise ReadError(
                        f"{path.name} unpacks to over {limits.ARCHIVE_RATIO} times its size or over "
                        f"{limits.UNPACKED_ARCHIVE_BYTES // 10**9} GB, which is the limit. Unpack it first."
                    )
                yield piece
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise ReadError(f"{path.name} is a damaged or incomplete gzip file. Fetch it again.") from None


def detect_encoding(path: Path) -> str:
    """Judged on the first stretch that is not plain ASCII, however late in the file that comes."""
    sample = b""
    with closing(_bytes(path)) as pieces:  # type: ignore[type-var]
        for piece in pieces:
            if not sample and (
                b"\0" in piece[:_SAMPLE_BYTES] or piece[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            ):
                sample = re.sub(rb"(?s)[\xd8-\xdb].?\Z", b"", piece[:_SAMPLE_BYTES])
                sample = sample[: len(sample) // 2 * 2] if len(piece) > _SAMPLE_BYTES else piece
                break
            sample = sample or piece[:100]
            if not piece.isascii():
                first = re.search(rb"[\x80-\xff]", piece)
                start = max(first.start() - 200, 0) if first else 0
                sample = piece[start : start + _SAMPLE_BYTES]
                if len(sample) == _SAMPLE_BYTES or len(piece) == PIECE_BYTES:
                    sample = re.sub(rb"[\xc0-\xff][\x80-\xbf]{0,3}\Z", b"", sample)  # a character cut in two
                break
    best = from_bytes(sample, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False).best()
    if best is None:
        raise ReadError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Give its encoding, such as cp1251.")
    return codecs.lookup(best.encoding).name


def utf8_pieces(path: Path, encoding: str) -> Iterator[bytes]:
    decoder, done = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for piece in _bytes(path, f"Reading {path.name}"):
            if encoding != "utf-8":
                piece = decoder.decode(piece).encode()
            elif not piece.isascii() or decoder.getstate()[0]:
                decoder.decode(piece)
            yield piece.removeprefix(codecs.BOM_UTF8) if not done else piece
            done += 1
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        line = 1 + sum(piece.count(b"\n") for piece in chain(islice(_bytes(path), done), [error.object[: error.start]]))
        raise ReadError(
            f"{path.name}, line {line}: this is not {encoding} text. "
            "Give the file's encoding, such as cp1252, or save it again as UTF-8."
        ) from None
    except UnicodeError as error:
        raise ReadError(f"{path.name} is not {encoding} text ({error}). Give its encoding.") from None

"""A text file, packed or not, as UTF-8 in pieces."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from workbench.core.encodings import encoding_of, is_wide
from workbench.core.errors import ReadError
from workbench.core.jobs import checkpoint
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
    if (encoding := encoding_of(_telling_sample(path))) is None:
        raise ReadError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Give its encoding, such as cp1251.")
    return encoding


def _telling_sample(path: Path) -> bytes:
    """The first stretch that is not plain ASCII, however late in the file that comes, in whole characters."""
    pieces = _bytes(path)
    for number, piece in enumerate(pieces):
        if not number and is_wide(piece):
            return re.sub(rb"(?s)(?:[\xd8-\xdb].|.[\xd8-\xdb])\Z", b"", piece[:_SAMPLE_BYTES])
        if not piece.isascii():
            start = max(int(np.argmax(np.frombuffer(piece, np.uint8) > 127)) - 200, 0)
            sample = (piece[start : start + _SAMPLE_BYTES] + next(pieces, b"")[:_SAMPLE_BYTES])[:_SAMPLE_BYTES]
            return sample if len(sample) < _SAMPLE_BYTES else re.sub(rb"[\xc0-\xff][\x80-\xbf]{0,3}\Z", b"", sample)
    return b""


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

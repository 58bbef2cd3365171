"""How a write is to be verified, and what came of that. The JSON has Azure Data Factory's names."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.core.errors import UnverifiedError, WriteError
from workbench.core.words import counted

VERIFIED, NOT_VERIFIED, UNSUPPORTED = "Verified", "NotVerified", "Unsupported"


@dataclass(frozen=True)
class Checking:
    verify: bool = True
    tolerant: bool = False
    """Whether bad files and incompatible rows are skipped, and not the end of the write."""
    damage: bool = False
    """A rehearsal, in which the staged copy is spoilt for the verification to find."""

    def __post_init__(self) -> None:
        if self.damage and not self.verify:
            raise WriteError("A damaged copy would be published without verification. Leave that on to rehearse.")

    def rehearse(self, staged: Path) -> None:
        """The size stays, so that only reading it can tell."""
        if self.damage:
            with staged.open("r+b") as file:
                start = file.seek(max(file.seek(0, os.SEEK_END) - 64, 0))
                spoilt = bytes(byte ^ 0xFF for byte in file.read()) or b"?"
                file.seek(start)
                file.write(spoilt)


VERIFYING = Checking()


@dataclass(frozen=True)
class Skip:
    item: str
    """A file's name, or a row's cells."""
    message: str


@dataclass(repr=False)
class Verification:
    """It is filled in as the write goes on, so that one that fails can say how far it came."""

    source: str
    target: str
    unit: str = "row"
    read: int = 0
    written: int = 0
    skipped: list[Skip] = field(default_factory=list)
    data_read: int = 0
    data_written: int = 0
    result: str = NOT_VERIFIED
    reason: str = ""
    """Why it is unsupported."""
    difference: str = ""
    """What was found, if the write failed for it."""
    checksum: str = ""
    log: str = ""
    notes: list[str] = field(default_factory=list)
    source_damaged: bool = False

    @property
    def inconsistent(self) -> str:
        return "Found" if self.difference else "Skipped" if self.skipped else "None"

    @property
    def exit_code(self) -> int:
        return 4 if self.difference else int(bool(self.skipped) or self.source_damaged)

    def to_dict(self) -> dict[str, Any]:
        names = ("rowsRead", "rowsCopied", "rowsSkipped")
        names = ("filesRead", "filesWritten", "filesSkipped") if self.unit == "file" else names
        more = {"reason": self.reason, "message": self.difference, "checksum": self.checksum}
        verdict = {"VerificationResult": self.result, "InconsistentData": self.inconsistent}
        return {
            "source": self.source,
            "target": self.target,
            **dict(zip(names, (self.read, self.written, len(self.skipped)), strict=True)),
            "dataRead": self.data_read,
            "dataWritten": self.data_written,
            "logFilePath": self.log or None,
            "dataConsistencyVerification": verdict | {key: value for key, value in more.items() if value},
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return headline(self.to_dict())


@contextmanager
def verifying(facts: Verification, checking: Checking) -> Iterator[Verification]:
    facts.result = VERIFIED if checking.verify else facts.result
    try:
        yield facts
    except UnverifiedError as error:
        facts.difference, facts.written, facts.data_written, error.verification = error.difference, 0, 0, facts
        raise


def headline(facts: dict[str, Any]) -> str:
    """Of a verification's JSON, which is all that the history keeps."""
    unit, done = ("file", "filesWritten") if "filesRead" in facts else ("row", "rowsCopied")
    verdict, skipped = facts["dataConsistencyVerification"], facts[f"{unit}sSkipped"]
    if verdict["InconsistentData"] == "Found":
        return f"{facts['target']} is as it was. {verdict['message']}"
    words = {VERIFIED: "Verified.", NOT_VERIFIED: "Not verified."}
    return " ".join(
        [
            f"Wrote {counted(facts[done], unit)} to {facts['target']}.",
            *[f"Skipped {skipped:,} of {facts[f'{unit}sRead']:,}: see {facts['logFilePath']}."] * bool(skipped),
            words.get(verdict["VerificationResult"]) or f"Not verified: {verdict['reason']}",
        ]
    )

"""How the text of a column is read as values."""

from dataclasses import dataclass
from typing import Any

READING_TYPES = ("text", "integer", "number", "date", "timestamp", "boolean")


@dataclass(frozen=True)
class Reading:
    """An empty setting is one that the column's text is left to settle."""

    type: str = ""
    date_format: str = ""
    decimal_mark: str = ""
    blanks: tuple[str, ...] = ()
    """Words that mean blank, besides the empty cell."""
    choices: tuple[str, ...] = ()
    """Date formats or decimal marks that fit equally well. A column that has some is undecided."""
    assumed: bool = False
    """Whether another date format would give these cells the same values, so that it says nothing of the next file."""

    @property
    def open_setting(self) -> str:
        return "date_format" if self.type in ("date", "timestamp") else "decimal_mark"

    def question(self, column: str) -> str:
        """What to tell someone who needs the values of an undecided column."""
        what = "dates" if self.open_setting == "date_format" else "numbers"
        choices = " or ".join(f"'{choice}'" for choice in self.choices)
        return (
            f"Column {column} is undecided: its {what} can be read in more than one way. Set its {self.open_setting} "
            f"to {choices}, in the app or in a read: block (columns: {{{column}: {{{self.open_setting}: "
            f"'{self.choices[0]}'}}}})."
        )

    def spec(self) -> dict[str, Any]:
        """The settings, shaped like a column's entry in a `read:` block."""
        settings = {
            "type": self.type,
            "date_format": self.date_format,
            "decimal_mark": self.decimal_mark,
            "blanks": list(self.blanks),
        }
        return {key: value for key, value in settings.items() if value}

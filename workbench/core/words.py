"""Small pieces of English for messages."""

from collections.abc import Sequence


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Sequence[object], last: str = "and", most: int = 10) -> str:
    """`a, b and c`, cut short with a count when there are many."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def percent(share: float) -> str:
    """Never 100% or 0% unless it is exactly that."""
    text = f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"
    return text.replace(".0%", "%")

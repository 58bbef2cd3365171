"""The one instant of a run, and the time zone that decides what today is."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from workbench.core.errors import WorkbenchError, suggestion


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError):
        hint = suggestion(str(name), available_timezones()) or " Use a name such as Europe/Berlin."
        raise WorkbenchError(f"There is no time zone {name}.{hint}") from None


@dataclass(frozen=True)
class Clock:
    timezone: str = "UTC"
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        zone(self.timezone)

    @property
    def local(self) -> datetime:
        return self.now.astimezone(zone(self.timezone)).replace(tzinfo=None)

"""Which posts an edition covers, and when it is due."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from xbook.config.anthology import is_anthology_name
from xbook.config.settings import Schedule
from xbook.errors import InputError
from xbook.posts import Record, UtcTime

DAY = timedelta(days=1)


class Window(Record):
    """From `start`, included, to `end`, excluded."""

    start: UtcTime
    end: UtcTime

    def __contains__(self, moment: datetime) -> bool:
        return self.start <= moment < self.end


def parse_edition(text: str) -> date:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"{text!r} is not an edition. Write its date as YYYY-MM-DD.") from None
    if not 1970 <= day.year < 3000:
        raise InputError(f"{text!r} is not an edition. Check the year.")
    return day


def edition_name(text: str) -> str:
    """Of a daily edition or an anthology, as a person typed it."""
    return text.strip() if is_anthology_name(text.strip()) else str(parse_edition(text))


def is_anthology(edition: str) -> bool:
    """An anthology is named by its range, as in 2020-10-01_2020-10-31, and then by any theme."""
    return "_" in edition


def days_of(edition: str) -> tuple[date, date]:
    """The first and last daily edition that it covers."""
    days = [parse_edition(part) for part in edition.split("_")[:2]]
    return days[0], days[-1]


def parse_moment(name: str, text: str | None, timezone: str) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = None
    if moment is None or not 1900 <= moment.year < date.max.year:
        raise InputError(f"{name}: {text[:40]!r} is not a date. Write YYYY-MM-DD, or a time as in 2020-10-14T06:00.")
    return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))


def window_of(edition: date, schedule: Schedule) -> Window:
    """The day up to the scrape time: 23 or 25 hours when the clocks change."""
    return Window(
        start=_moment(edition - DAY, schedule.scrape_time, schedule),
        end=_moment(edition, schedule.scrape_time, schedule),
    )


def local_date(moment: datetime, schedule: Schedule) -> date:
    return moment.astimezone(ZoneInfo(schedule.timezone)).date()


def newest_closed_edition(moment: datetime, schedule: Schedule) -> date:
    day = local_date(moment, schedule)
    return day if _moment(day, schedule.scrape_time, schedule) <= moment else day - DAY


def publish_moment(edition: date, schedule: Schedule) -> datetime:
    """A publish time before the scrape time falls on the next day."""
    day = edition if schedule.publish_time >= schedule.scrape_time else edition + DAY
    return _moment(day, schedule.publish_time, schedule)


def _moment(day: date, clock: time, schedule: Schedule) -> datetime:
    return datetime.combine(day, clock, ZoneInfo(schedule.timezone)).astimezone(UTC)

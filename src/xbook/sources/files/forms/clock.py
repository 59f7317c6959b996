"""When a row was posted, from its cell, its id, the rest of its file and the config."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from xbook.sources.files.drafts import FileProblem, Setting
from xbook.sources.files.forms.cells import is_blank
from xbook.sources.files.forms.ids import time_in_id
from xbook.sources.files.forms.spellings import readings_of

_SECOND, _MINUTE, _HOUR, _DAY = (timedelta(seconds=seconds) for seconds in (1, 60, 3600, 86_400))
_ZONE_STEP = timedelta(minutes=30)
_OFFSETS = [_MINUTE * minutes for minutes in sorted(range(-14 * 60, 14 * 60 + 1, 15), key=abs)]


class Clock:
    """For one file or sheet. `all_times` goes through its time cells and ids again, for the order of dates."""

    def __init__(
        self, name: str, setting: Setting, all_times: Callable[[], Iterable[tuple[object, str | None]]] = tuple
    ) -> None:
        self._name, self._setting, self._all_times = name, setting, all_times
        self._zone = ZoneInfo(setting.source.timezone) if setting.source.timezone else UTC

    def read(self, value: object, column: str, post_id: str | None, place: str) -> datetime:
        if type(value) is str and len(value) > 19 and value[4] == "-":
            try:
                exact = datetime.fromisoformat(value)
                if exact.second and exact.tzinfo and 1970 < exact.year < 2999:
                    return exact.astimezone(UTC)
            except ValueError:
                pass
        true_time = time_in_id(post_id)
        written = self._written(value, column, true_time)
        moment = self._placed(written, true_time)
        if true_time and _agrees(moment, true_time):
            return true_time if abs(true_time - moment) >= _SECOND and _step(moment) > _SECOND else _utc(moment)
        if written.tzinfo is None:
            self._warn_if_doubtful(value, moment, true_time, place)
        return _utc(moment)

    def _written(self, value: object, column: str, true_time: datetime | None) -> datetime:
        if is_blank(value):
            raise ValueError(f"it has no {column}. Add one, or remove the row")
        readings = _plausible(value)
        if not readings:
            raise ValueError(f"its {column} {str(value)[:40]!r} is not a time. Write it as 2020-10-14T09:30:00Z")
        if None in readings:
            return readings[None]
        order = self._setting.source.date_order or self._order_shown(readings, true_time) or self._order_of_file
        if order in readings:
            return readings[order]
        if order:
            raise ValueError(
                f"its {column} {value!r} is not {order}, as source.date_order says. Correct the one or the other"
            )
        if len(set(readings.values())) == 1:
            return readings["day_first"]
        day_first, month_first = (f"{moment.day} {moment:%B}" for moment in readings.values())
        raise FileProblem(
            f"its {column} {value!r} could be {day_first} or {month_first}. "
            "Set source.date_order in the config to day_first or month_first"
        )

    def _order_shown(self, readings: dict[str | None, datetime], true_time: datetime | None) -> str | None:
        if len(readings) == 2 and true_time:
            near = {order: at for order, at in readings.items() if abs(self._placed(at, None) - true_time) <= _DAY}
            readings = near
        return next(iter(readings)) if len(readings) == 1 else None

    @cached_property
    def _order_of_file(self) -> str | None:
        """None too where rows show both, as after a spreadsheet converted the dates that it could."""
        orders = {self._order_shown(_plausible(value), time_in_id(post_id)) for value, post_id in self._all_times()}
        orders.discard(None)
        return orders.pop() if len(orders) == 1 else None

    def _placed(self, written: datetime, true_time: datetime | None) -> datetime:
        if written.tzinfo:
            return written
        # When the clocks go back an hour comes twice.
        second = written.replace(tzinfo=self._zone, fold=1)
        return second if true_time and _agrees(second, true_time) else written.replace(tzinfo=self._zone)

    def _warn_if_doubtful(self, value: object, moment: datetime, true_time: datetime | None, place: str) -> None:
        if _step(moment) == _DAY and ":" not in str(value):
            message = f"{place}: {value} has no time of day, so it counts as midnight. Export times too."
            self._setting.warn_once(self._name, "midnight", message)
        elif true_time and _step(moment) <= _MINUTE:
            offset = round((moment - true_time) / _ZONE_STEP) * _ZONE_STEP
            if abs(offset) <= 14 * _HOUR and _agrees(moment, true_time + offset):
                self._setting.warn_once(
                    self._name,
                    "zone",
                    f"{place}: {value} was read as {self._zone}, but its id says that it is {offset / _HOUR:+g} hours "
                    "from that. Set source.timezone in the config to the zone of the file's times.",
                )


def agrees_in_some_zone(moment: datetime, true_time: datetime) -> bool:
    return any(_agrees(moment, true_time + offset) for offset in _OFFSETS)


def _plausible(value: object) -> dict[str | None, datetime]:
    found = {}
    for order, moment in readings_of(value).items():
        with suppress(ValueError):  # An offset of a day or more shows only when it is asked for.
            moment.utcoffset()
            if 1970 <= moment.year < 3000:
                found[order] = moment
    return found


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC)


def _step(moment: datetime) -> timedelta:
    """What the time may have been rounded to."""
    if moment.second or moment.microsecond:
        return _SECOND
    return _MINUTE if moment.minute else _DAY if moment.time() == time() else _HOUR


def _agrees(moment: datetime, true_time: datetime) -> bool:
    """Times are cut or rounded to the nearest, and dates are only cut."""
    step = _step(moment)
    return -min(step, _HOUR) / 2 <= true_time - _utc(moment) < step

"""The time axis of a plan's HTML timeline."""

from propter.extraction.durations import DAY, HOUR, format_minutes

_MAX_INTERVAL_COUNT = 6
_TICK_INTERVALS = [
    *(count / 60 for count in (1, 2, 5, 10, 15, 30)),
    *(1, 2, 5, 10, 15, 30),
    *(count * HOUR for count in (1, 2, 4, 6, 12)),
    *(count * 10**exponent * DAY for exponent in range(9) for count in (1, 2, 5)),
]


class TimeAxis:
    def __init__(self, minutes: float) -> None:
        self._minutes = minutes or 1
        interval = next(size for size in _TICK_INTERVALS if self._minutes < size * _MAX_INTERVAL_COUNT)
        self.tick_width = self.to_percent(interval)
        # A label starts at its tick, so one near the end would overflow.
        ticks = [index * interval for index in range(_MAX_INTERVAL_COUNT) if index * self.tick_width < 88]
        self.ticks = [(self.to_percent(tick), format_minutes(tick) if tick else "0") for tick in ticks]

    def to_percent(self, minutes: float) -> float:
        return round(100 * minutes / self._minutes, 3)

"""When the library is open."""

from datetime import date, timedelta

SUNDAY = 6


def next_open_day(day: date) -> date:
    return day + timedelta(days=1) if day.weekday() == SUNDAY else day

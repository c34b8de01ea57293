import unittest
from datetime import date

from src.hours import next_open_day


class Hours(unittest.TestCase):
    def test_sunday_gives_way_to_monday(self) -> None:
        self.assertEqual(next_open_day(date(2026, 3, 1)), date(2026, 3, 2))

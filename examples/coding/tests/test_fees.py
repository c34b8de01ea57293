import unittest

from src.fees import late_fee_cents

NEW_BOOK_CENTS = 2000


class Fees(unittest.TestCase):
    def test_a_book_on_time_costs_nothing(self) -> None:
        self.assertEqual(late_fee_cents(0), 0)

    def test_a_fee_is_never_more_than_a_new_book(self) -> None:
        self.assertLessEqual(late_fee_cents(365), NEW_BOOK_CENTS)

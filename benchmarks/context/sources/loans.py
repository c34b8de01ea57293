"""Loans at a tool library: due dates, renewals and late fees."""

from dataclasses import dataclass
from datetime import date, timedelta

LOAN_DAYS = 7
RENEWALS_MAX = 2
GRACE_DAYS = 1
FEE_CAP_CENTS = 2_000
CLOSED_WEEKDAYS = frozenset({0, 6})


class RenewalError(Exception):
    """The loan cannot be extended."""


@dataclass
class Loan:
    tool: str
    member: str
    due: date
    renewals: int = 0


class Tariff:
    def daily_cents(self, tool: str) -> int:
        return 50

    def fee_cents(self, loan: Loan, today: date) -> int:
        return min(days_late(loan, today) * self.daily_cents(loan.tool), FEE_CAP_CENTS)


class PowerToolTariff(Tariff):
    def daily_cents(self, tool: str) -> int:
        return 200 if tool.startswith("power ") else 50


def is_open(day: date) -> bool:
    return day.weekday() not in CLOSED_WEEKDAYS


def next_open_day(day: date) -> date:
    while not is_open(day):
        day += timedelta(days=1)
    return day


def due_date(start: date) -> date:
    return next_open_day(start + timedelta(days=LOAN_DAYS))


def days_late(loan: Loan, today: date) -> int:
    return max((today - loan.due).days - GRACE_DAYS, 0)


class Desk:
    def __init__(self, tariff: Tariff) -> None:
        self.tariff = tariff
        self.loans: dict[str, Loan] = {}
        self.reserved: set[str] = set()

    def lend(self, tool: str, member: str, today: date) -> Loan:
        self.loans[tool] = Loan(tool, member, due_date(today))
        return self.loans[tool]

    def renew(self, tool: str, today: date) -> Loan:
        loan = self.loans[tool]
        if tool in self.reserved:
            raise RenewalError("somebody is waiting for it")
        if loan.renewals >= RENEWALS_MAX or days_late(loan, today):
            raise RenewalError("bring it back first")
        loan.renewals += 1
        loan.due = due_date(loan.due)
        return loan

    def take_back(self, tool: str, today: date) -> int:
        return self.tariff.fee_cents(self.loans.pop(tool), today)

    def reminders(self, today: date) -> list[str]:
        late = [loan for loan in self.loans.values() if days_late(loan, today)]
        return [f"{loan.member}: {loan.tool} was due on {loan.due}" for loan in late]


def test_a_loan_is_never_due_on_a_closed_day() -> None:
    assert due_date(date(2024, 3, 3)) == date(2024, 3, 12)


def test_the_fee_is_capped() -> None:
    loan = Loan("power drill", "m-17", date(2024, 1, 2))
    assert PowerToolTariff().fee_cents(loan, date(2024, 6, 1)) == FEE_CAP_CENTS


def test_the_day_of_grace_is_free() -> None:
    assert days_late(Loan("saw", "m-17", date(2024, 1, 2)), date(2024, 1, 3)) == 0

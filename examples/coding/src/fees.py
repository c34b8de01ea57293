"""What a late book costs."""

DAILY_FEE_CENTS = 25
FEE_CAP_CENTS = 500


def late_fee_cents(days_late: int) -> int:
    return min(max(days_late, 0) * DAILY_FEE_CENTS, FEE_CAP_CENTS)

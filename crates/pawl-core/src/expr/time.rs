//! CEL's timestamps and durations.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt;

use cel::ExecutionError;
use cel::common::ast::operators as op;
use cel::common::traits::Comparer;
use cel::common::types::{DURATION_TYPE, TIMESTAMP_TYPE, Type};
use cel::common::value::{StaticVal, Val};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::fraction::Fraction;
use crate::{Number, cut};

pub(super) const ACCESSORS: [&str; 10] = [
    "getDate",
    "getDayOfMonth",
    "getDayOfWeek",
    "getDayOfYear",
    "getFullYear",
    "getHours",
    "getMilliseconds",
    "getMinutes",
    "getMonth",
    "getSeconds",
];

const SECOND: i64 = 1_000_000_000;
const UNITS: [(&str, i64); 8] = [
    ("h", 3600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1000),
    ("\u{b5}s", 1000),
    ("\u{3bc}s", 1000),
    ("ns", 1),
];
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Time {
    /// In UTC, in the years 1 to 9999. Jiff's own timestamps end a day too soon for the common `9999-12-31`.
    Timestamp(DateTime),
    /// Nanoseconds.
    Duration(i64),
}

impl Time {
    fn at(nanoseconds: i128) -> Result<Self, String> {
        let time = after(EPOCH, nanoseconds).filter(|time| time.year() >= 1);
        time.map(Self::Timestamp).ok_or_else(|| "the timestamp is outside the years 1 to 9999".to_owned())
    }

    pub(super) fn from_clock(time: crate::Time) -> Result<Self, String> {
        Self::at(i128::from(time.0) * 1000)
    }

    fn lasting(nanoseconds: i128) -> Result<Self, String> {
        nanoseconds.try_into().map(Self::Duration).map_err(|_| "the duration is over 292 years".to_owned())
    }

    /// Its length, or its distance from 1970.
    fn nanoseconds(self) -> i128 {
        match self {
            Self::Timestamp(time) => time.duration_since(EPOCH).as_nanos(),
            Self::Duration(nanoseconds) => nanoseconds.into(),
        }
    }

    pub(super) fn seconds(self) -> i64 {
        self.nanoseconds().div_euclid(SECOND.into()) as i64
    }

    /// So many seconds after 1970 began.
    pub(super) fn from_seconds(seconds: &Fraction) -> Result<Self, String> {
        Self::at(seconds.times(&Fraction::whole(SECOND)).floor().to_integer().unwrap_or(i128::MAX))
    }

    /// RFC 3339, which needs an offset: a local time would mean another moment to the recipient.
    pub(super) fn parse_timestamp(text: &str) -> Result<Self, String> {
        let read = || {
            let (local, zone) = text.split_at(text.rfind(['Z', 'z', '+', '-'])?);
            let shape: String = local.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
            let fraction = shape.to_ascii_uppercase().strip_prefix("0000-00-00T00:00:00")?.to_owned();
            let is_sound = (fraction.is_empty() || fraction.trim_end_matches('0') == ".") && &local[17..19] != "60";
            let offset = if zone.eq_ignore_ascii_case("z") { 0 } else { offset_seconds(zone)? };
            let local = Self::Timestamp(local.parse().ok().filter(|_| is_sound)?);
            Some(local.nanoseconds() - i128::from(offset * SECOND))
        };
        let example = "Write it as in 2030-01-31T09:00:00Z or 2030-01-31T09:00:00+02:00";
        Self::at(read().ok_or_else(|| format!("{:?} is not a timestamp. {example}", cut(text)))?)
    }

    /// Such as `1h30m` or `-1.5s`.
    pub(super) fn parse_duration(text: &str) -> Result<Self, String> {
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
        let read = || {
            let (mut rest, mut total) = (text.strip_prefix(['+', '-']).unwrap_or(text), 0_i128);
            if rest == "0" {
                return Some(0);
            }
            loop {
                let (count, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
                let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
                let unit = Fraction::whole(UNITS.iter().find(|(name, _)| *name == unit)?.1);
                let part = Fraction::from_number(&Number::from_decimal(count)?)?.times(&unit);
                (rest, total) = (after, total.saturating_add(part.to_integer().unwrap_or(i128::MAX)));
                if rest.is_empty() {
                    return Some(if text.starts_with('-') { -total } else { total });
                }
            }
        };
        let example = "Write it as in 90s or 1h30m, with h, m, s, ms, us or ns";
        Self::lasting(read().ok_or_else(|| format!("{:?} is not a duration. {example}", cut(text)))?)
    }

    /// `None` if the operator does not join these two.
    pub(super) fn calculate(operator: &str, a: Self, b: Self) -> Option<Result<Self, String>> {
        use Time::{Duration, Timestamp};
        let (sum, difference) = (a.nanoseconds() + b.nanoseconds(), a.nanoseconds() - b.nanoseconds());
        Some(match (operator, a, b) {
            (op::ADD, Duration(_), Duration(_)) => Self::lasting(sum),
            (op::ADD, Timestamp(_), Duration(_)) | (op::ADD, Duration(_), Timestamp(_)) => Self::at(sum),
            (op::SUBSTRACT, Timestamp(_), Duration(_)) => Self::at(difference),
            (op::SUBSTRACT, Timestamp(_), Timestamp(_)) | (op::SUBSTRACT, Duration(_), Duration(_)) => {
                Self::lasting(difference)
            }
            _ => return None,
        })
    }

    /// What one of the [`ACCESSORS`] gives, in UTC unless a zone is named.
    pub(super) fn part(self, accessor: &str, zone: Option<&str>) -> Result<i64, String> {
        let time = match (self, accessor, zone) {
            (Self::Timestamp(time), _, None) => time,
            (Self::Timestamp(time), _, Some(zone)) => {
                after(time, (self.offset_in(zone)? * SECOND).into()).ok_or("the local time is past the year 9999")?
            }
            (Self::Duration(length), "getHours", None) => return Ok(length / SECOND / 3600),
            (Self::Duration(length), "getMinutes", None) => return Ok(length / SECOND / 60),
            (Self::Duration(length), "getSeconds", None) => return Ok(length / SECOND),
            (Self::Duration(length), "getMilliseconds", None) => return Ok(length % SECOND / 1_000_000),
            (Self::Duration(_), ..) => return Err("a duration has no date and no time zone".to_owned()),
        };
        Ok(match accessor {
            "getFullYear" => time.year().into(),
            "getMonth" => i64::from(time.month()) - 1,
            "getDate" => time.day().into(),
            "getDayOfMonth" => i64::from(time.day()) - 1,
            "getDayOfWeek" => time.weekday().to_sunday_zero_offset().into(),
            "getDayOfYear" => i64::from(time.day_of_year()) - 1,
            "getHours" => time.hour().into(),
            "getMinutes" => time.minute().into(),
            "getSeconds" => time.second().into(),
            _ => time.millisecond().into(),
        })
    }

    /// How many seconds `zone` is ahead of UTC at this time.
    fn offset_in(self, zone: &str) -> Result<i64, String> {
        if let Some(offset) = if zone == "UTC" { Some(0) } else { offset_seconds(zone) } {
            return Ok(offset);
        }
        let known = TimeZone::get(zone).ok().filter(|zone| !zone.is_unknown());
        let example = "Write it as in Europe/Paris or +02:00. Names need the system's tzdata";
        let zone = known.ok_or_else(|| format!("{:?} is not a time zone. {example}", cut(zone)))?;
        Ok(zone.to_offset(Timestamp::from_second(self.seconds()).unwrap_or(Timestamp::MAX)).seconds().into())
    }
}

fn after(time: DateTime, nanoseconds: i128) -> Option<DateTime> {
    let (seconds, rest) = (nanoseconds / i128::from(SECOND), nanoseconds % i128::from(SECOND));
    time.checked_add(SignedDuration::new(seconds.try_into().ok()?, rest as i32)).ok()
}

/// Of `+02:00`, `-09:30` or `02:00`.
fn offset_seconds(text: &str) -> Option<i64> {
    let (hours, minutes) = text.strip_prefix(['+', '-']).unwrap_or(text).split_once(':')?;
    let read = |digits: &str, bound| {
        let is_two_digits = digits.len() == 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse::<i64>().ok().filter(|value| is_two_digits && *value < bound)
    };
    let seconds = read(hours, 24)? * 3600 + read(minutes, 60)? * 60;
    Some(if text.starts_with('-') { -seconds } else { seconds })
}

/// As `string()` and JSON have it.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Timestamp(time) => write!(f, "{time}Z"),
            Self::Duration(length) => {
                let (sign, length) = (if length < 0 { "-" } else { "" }, i128::from(length).abs());
                let seconds = format!("{}.{:09}", length / i128::from(SECOND), length % i128::from(SECOND));
                write!(f, "{sign}{}s", seconds.trim_end_matches('0').trim_end_matches('.'))
            }
        }
    }
}

impl Val for Time {
    fn get_type(&self) -> &Type {
        if matches!(self, Self::Timestamp(_)) { &TIMESTAMP_TYPE } else { &DURATION_TYPE }
    }

    fn cel_type() -> &'static Type {
        &TIMESTAMP_TYPE
    }

    fn as_comparer(&self) -> Option<&dyn Comparer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other.downcast_ref::<Self>() == Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(*self)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Time {}

impl Comparer for Time {
    fn compare(&self, other: &dyn Val) -> Result<Ordering, ExecutionError> {
        match (self, other.downcast_ref::<Self>()) {
            (Self::Timestamp(a), Some(Self::Timestamp(b))) => Ok(a.cmp(b)),
            (Self::Duration(a), Some(Self::Duration(b))) => Ok(a.cmp(b)),
            _ => Err(ExecutionError::function_error("<", "a time is compared only with one of its own kind")),
        }
    }
}

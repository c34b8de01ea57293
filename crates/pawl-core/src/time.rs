//! Moments and lengths of time, as values.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use fundu::TimeUnit::{Day, Hour, MilliSecond, Minute, Second, Week};
use fundu::{DurationParser, SaturatingInto};
use serde::{Deserialize, Serialize};

use crate::limits::SPAN_MS_MAX;

/// Microseconds since 1970 in UTC. The journal's times run ahead of that once the clock has been set back: see
/// [`Clock`](crate::Clock).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Time(pub i64);

fn micros(length: Duration) -> i64 {
    length.as_micros().try_into().unwrap_or(i64::MAX)
}

impl Time {
    /// Zero if `later` has come.
    pub fn until(self, later: Self) -> Duration {
        Duration::from_micros(later.0.saturating_sub(self.0).try_into().unwrap_or(0))
    }
}

impl Add<Duration> for Time {
    type Output = Self;
    fn add(self, length: Duration) -> Self {
        Self(self.0.saturating_add(micros(length)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;
    fn sub(self, length: Duration) -> Self {
        Self(self.0.saturating_sub(micros(length)))
    }
}

/// A length of time as people write it: `500ms`, `90s`, `1h30m`, `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const PARSER: DurationParser = DurationParser::builder()
            .time_units(&[Week, Day, Hour, Minute, Second, MilliSecond])
            .allow_time_unit_delimiter()
            .parse_multiple(None)
            .disable_exponent()
            .disable_infinity()
            .build();
        // The parser takes a number with no unit for seconds, which would misread `1h30`.
        let is_one_number = |part: &str| part.trim().chars().all(|c| c.is_ascii_digit() || c == '.');
        let has_units =
            text.trim().ends_with(char::is_alphabetic) && text.split(char::is_alphabetic).all(is_one_number);
        let Some(length) = PARSER.parse(text.trim()).ok().filter(|_| has_units) else {
            return Err(format!("`{text}` is not a length of time. Write one such as 500ms, 30s, 10m, 1h30m or 7d"));
        };
        let total_ms = SaturatingInto::<Duration>::saturating_into(length).as_secs_f64() * 1000.0;
        if total_ms > SPAN_MS_MAX {
            return Err(format!("`{text}` is longer than a century"));
        }
        Ok(Self(Duration::from_millis(total_ms.round() as u64)))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total_ms = self.0.as_millis() as u64;
        let fits = |(_, unit_ms): &&(&str, u64)| total_ms > 0 && total_ms.is_multiple_of(*unit_ms);
        let (unit, unit_ms) =
            [("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)].iter().find(fits).unwrap_or(&("s", 1000));
        write!(f, "{}{unit}", total_ms / unit_ms)
    }
}

impl TryFrom<String> for Span {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

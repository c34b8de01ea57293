//! Times as people type them.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use pawl_core::{Span, Time};

/// A duration ago, a local date, or an RFC 3339 time.
#[derive(Clone, Copy, Debug)]
pub enum When {
    Ago(Span),
    At(Time),
}

impl When {
    /// `now` is by the store's clock.
    pub fn at(self, now: Time) -> Time {
        match self {
            Self::Ago(span) => now - span.0,
            Self::At(time) => time,
        }
    }
}

impl FromStr for When {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let local = || text.parse::<DateTime>()?.to_zoned_datetime(TimeZone::system()).map(|time| time.timestamp());
        let at = || text.parse::<Timestamp>().or_else(|_| local()).map(|time| Self::At(Time(time.as_microsecond())));
        text.parse()
            .map(Self::Ago)
            .or_else(|_| at())
            .map_err(|_| "give a duration ago (4h), a date (2026-03-01) or an RFC 3339 time (2026-03-01T09:00:00Z)")
    }
}

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::limits::excerpt;
use crate::scalar::{self, scalar_serde};

/// A duration as users write it: `"90s"`, `"1h 30m"` or a number of seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    /// Anything longer is nearly always a Unix time given where a duration belongs.
    pub const MAX: Duration = Duration::from_secs(3_660 * 86_400);

    pub const fn secs(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// For a wait that a handler asks for, where there is nobody to refuse.
    pub fn clamped(seconds: f64) -> Self {
        Self(Duration::try_from_secs_f64(seconds.min(Self::MAX.as_secs_f64())).unwrap_or_default())
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let refuse = |why: &str| format!("{} {why}", excerpt(text));
        let unreadable = || refuse(r#"is not a duration; write it like "90s", "1h 30m" or a number of seconds"#);
        let duration = match text.parse::<f64>() {
            Ok(seconds) if seconds < 0.0 => return Err(refuse("is negative; a duration is zero or more")),
            Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|_| unreadable())?,
            // Lower case, or "5M" would be five months.
            Err(_) => humantime::parse_duration(&text.to_lowercase()).map_err(|_| unreadable())?,
        };
        if duration > Self::MAX {
            return Err(refuse("is over the limit of ten years; a bare number counts seconds from now"));
        }
        Ok(Self(duration))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

scalar_serde!(Span, r#"a duration such as "90s", or a number of seconds"#, display);

/// A moment, in milliseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

impl Time {
    /// The year 5138 in seconds, and 1973 in milliseconds.
    const MAX_SECONDS: f64 = 1e11;
    pub const MAX: Self = Self(Self::MAX_SECONDS as u64 * 1000);

    /// By this machine's clock. Anything about jobs uses the store's instead.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        let millis = i64::try_from(self.0).unwrap_or(i64::MAX);
        jiff::Timestamp::from_millisecond(millis).unwrap_or(jiff::Timestamp::MAX)
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(0) + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self(timestamp.as_millisecond().try_into().unwrap_or(0))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.parse::<f64>() {
            Ok(seconds) if seconds >= Self::MAX_SECONDS => {
                Err(format!("{} looks like milliseconds; give Unix seconds or an RFC 3339 time", excerpt(text)))
            }
            Ok(seconds) if seconds >= 0.0 => Ok(Self((seconds * 1000.0).round() as u64)),
            _ => text.parse::<jiff::Timestamp>().map(Self::from).map_err(|_| {
                let example = r#""2030-01-31T09:00:00Z""#;
                format!("{} is not a time; give Unix seconds or RFC 3339 with an offset, like {example}", excerpt(text))
            }),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            scalar::deserialize(deserializer, "an RFC 3339 time or Unix seconds")
        } else {
            u64::deserialize(deserializer).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_text_or_seconds() {
        for (text, millis) in [("90s", 90_000), ("1h 30m", 5_400_000), ("0.25", 250), ("5M", 300_000), (" 0 ", 0)] {
            assert_eq!(text.parse(), Ok(Span(Duration::from_millis(millis))), "{text}");
        }
        for (text, why) in [("-1", "negative"), ("soon", "not a duration"), ("NaN", "not a"), ("1800000000", "years")] {
            assert!(text.parse::<Span>().unwrap_err().contains(why), "{text}");
        }
    }

    #[test]
    fn the_longest_duration_survives_being_written_and_read() {
        let span = Span(Span::MAX - Duration::from_micros(1));
        assert_eq!(span.to_string().parse(), Ok(span));
    }

    #[test]
    fn times_come_out_in_utc_with_milliseconds() {
        for text in ["1700000000", "2023-11-15T06:13:20+08:00"] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), "2023-11-14T22:13:20.000Z");
        }
        assert!("1700000000000".parse::<Time>().unwrap_err().contains("milliseconds"));
        assert!("2023-11-15 06:13:20".parse::<Time>().unwrap_err().contains("offset"));
    }
}

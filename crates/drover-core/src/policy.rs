use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::limits::excerpt;
use crate::scalar::scalar_serde;
use crate::{Backoff, Job, QueueSettings, Span};

/// How many times a job may run again after its first failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retries {
    Times(u32),
    Forever,
}

impl From<u32> for Retries {
    fn from(times: u32) -> Self {
        Self::Times(times)
    }
}

impl FromStr for Retries {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "forever" => Ok(Self::Forever),
            times => times.parse().map(Self::Times).map_err(|_| {
                format!(r#"{} is not a number of retries; give a whole number from 0, or "forever""#, excerpt(text))
            }),
        }
    }
}

impl Serialize for Retries {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Times(times) => serializer.serialize_u32(*times),
            Self::Forever => serializer.serialize_str("forever"),
        }
    }
}

scalar_serde!(Retries, r#"a whole number or "forever""#);

/// How long one run may take; `"none"` for no limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timeout(pub Option<Duration>);

impl From<Duration> for Timeout {
    fn from(limit: Duration) -> Self {
        Self(Some(limit))
    }
}

impl Timeout {
    pub(crate) fn check(self) -> Result<(), String> {
        match self.0 {
            Some(Duration::ZERO) => Err(r#"0 would stop every run at once; write "none" for no limit"#.into()),
            Some(limit) if limit > Span::MAX => Err(r#"is over ten years; write "none" for no limit"#.into()),
            _ => Ok(()),
        }
    }
}

impl FromStr for Timeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "none" => Ok(Self(None)),
            limit => limit.parse().map(|Span(limit)| limit.into()),
        }
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(limit) => Span(limit).fmt(f),
            None => f.write_str("none"),
        }
    }
}

scalar_serde!(Timeout, r#"a duration or "none""#, display);

/// The rules for one job: its own options, then its queue's, then the defaults.
#[derive(Debug, Clone, Copy)]
pub struct Policy<'a> {
    pub max_retries: Retries,
    pub backoff: &'a Backoff,
    pub timeout: Timeout,
    pub at_most_once: bool,
}

static DEFAULT_BACKOFF: Backoff = Backoff::DEFAULT;

impl<'a> Policy<'a> {
    pub fn of(job: &'a Job, queue: &'a QueueSettings) -> Self {
        Self {
            max_retries: job.max_retries.or(queue.max_retries).unwrap_or(Retries::Times(10)),
            backoff: job.backoff.as_ref().or(queue.backoff.as_ref()).unwrap_or(&DEFAULT_BACKOFF),
            timeout: job.timeout.or(queue.timeout).unwrap_or(Duration::from_mins(30).into()),
            at_most_once: queue.at_most_once,
        }
    }
}

/// Checks the options that a job and a queue both have.
pub(crate) fn check(backoff: Option<&Backoff>, timeout: Option<Timeout>) -> Result<(), crate::Invalid> {
    backoff.map_or(Ok(()), Backoff::check).map_err(|why| crate::Invalid::new("backoff", why))?;
    timeout.map_or(Ok(()), Timeout::check).map_err(|why| crate::Invalid::new("timeout", why))
}

//! When a schedule ticks, and which ticks are owed at a given moment. Nothing here does I/O.

use std::fmt;
use std::time::Duration;

use drover_core::{Span, Time};
use jiff::tz::TimeZone;

use super::Missed;
use super::cron::CronRule;

/// A tick that is less late than this simply fires.
const LATE: Duration = Duration::from_mins(1);
/// More than two nodes' ideas of the store's clock can differ by.
pub(super) const CLOCK_SLACK: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub(crate) enum Rule {
    Cron(Box<CronRule>, TimeZone),
    /// In milliseconds. It ticks at each multiple since the epoch, so that it cannot drift and all nodes agree.
    Every(u64),
}

/// What is to be done about the ticks since a cursor.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Owed {
    pub ticks: Vec<Time>,
    /// The first tick that was too late, if any was.
    pub missed: Option<Time>,
    /// The cursor's new value.
    pub through: Time,
    pub next: Time,
}

impl Rule {
    /// The first tick after `time`, or [`Time::MAX`] past the end of the calendar.
    pub fn after(&self, time: Time) -> Time {
        match self {
            Self::Cron(cron, zone) => cron.after(time, zone).unwrap_or(Time::MAX),
            Self::Every(period) => Time(time.0 - time.0 % period + period),
        }
    }

    fn at_or_before(&self, time: Time) -> Option<Time> {
        match self {
            Self::Cron(cron, zone) => cron.at_or_before(time, zone),
            Self::Every(period) => Some(Time(time.0 - time.0 % period)),
        }
    }

    /// Up to `room` of the ticks after `cursor` that are to fire `now`.
    pub(super) fn owed(&self, cursor: Time, now: Time, policy: Missed, room: usize) -> Owed {
        let mut through = if self.has_gone_back(cursor, now) { now } else { cursor };
        let mut next = self.after(through);
        let missed = Some(next).filter(|first| *first <= now - LATE);
        if missed.is_some() {
            through = now - LATE;
            next = self.after(through);
        }
        let mut ticks = Vec::new();
        while next <= now && ticks.len() < room {
            ticks.push(next);
            (through, next) = (next, self.after(next));
        }
        // A tick that fires anyway stands in for the missed ones.
        if missed.is_some() && ticks.is_empty() && policy == Missed::Once {
            ticks.extend(self.at_or_before(through).or(missed));
        }
        Owed { ticks, missed, through, next }
    }

    /// Whether the clock has been set back so far that waiting for it to reach the cursor would be a stall. A step
    /// back over one tick does not repeat that tick.
    fn has_gone_back(&self, cursor: Time, now: Time) -> bool {
        cursor > now + CLOCK_SLACK && self.after(self.after(now)) <= cursor
    }

    pub fn words(&self) -> String {
        match self {
            Self::Cron(cron, _) => cron.words(),
            Self::Every(period) => format!("Every {}", Span(Duration::from_millis(*period))),
        }
    }

    /// Tells an edited rule from the one that a cursor was written for.
    pub(super) fn fingerprint(&self) -> u32 {
        let zone = if let Self::Cron(_, zone) = self { zone.iana_name() } else { None };
        crc32fast::hash(format!("{self} {}", zone.unwrap_or_default()).as_bytes())
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cron(cron, _) => f.write_str(&cron.text),
            Self::Every(period) => write!(f, "every {}", Span(Duration::from_millis(*period))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(clock: &str) -> Time {
        format!("2027-01-01T{clock}Z").parse().unwrap()
    }

    fn cron(text: &str) -> Rule {
        Rule::Cron(Box::new(text.parse().unwrap()), TimeZone::UTC)
    }

    #[test]
    fn every_tick_under_a_minute_late_fires() {
        let owed = Rule::Every(20_000).owed(at("10:00:00"), at("10:01:19.999"), Missed::Skip, 9);
        let ticks = vec![at("10:00:20"), at("10:00:40"), at("10:01:00")];
        assert_eq!(owed, Owed { ticks, missed: None, through: at("10:01:00"), next: at("10:01:20") });
    }

    #[test]
    fn after_downtime_the_latest_missed_tick_runs_once_or_not_at_all() {
        for (policy, ticks) in [(Missed::Once, vec![at("09:00:00")]), (Missed::Skip, vec![])] {
            let owed = cron("@hourly").owed(at("03:00:00"), at("09:01:00"), policy, 9);
            assert_eq!((owed.ticks, owed.missed, owed.next), (ticks, Some(at("04:00:00")), at("10:00:00")));
            let again = cron("@hourly").owed(owed.through, at("09:02:00"), policy, 9);
            assert_eq!((again.ticks, again.missed), (vec![], None));
        }
    }

    #[test]
    fn a_tick_that_is_on_time_is_not_joined_by_a_missed_one() {
        for policy in [Missed::Once, Missed::Skip] {
            assert_eq!(cron("* * * * *").owed(at("03:00:00"), at("09:00:30"), policy, 9).ticks, [at("09:00:00")]);
        }
    }

    #[test]
    fn ticks_that_do_not_fit_stay_owed() {
        let owed = Rule::Every(100).owed(at("10:00:00"), at("10:00:01"), Missed::Once, 3);
        assert_eq!((owed.ticks.len(), owed.through, owed.next), (3, at("10:00:00.3"), at("10:00:00.4")));
    }

    #[test]
    fn a_clock_set_back_stalls_no_interval_and_repeats_no_lone_tick() {
        let next = |rule: Rule, now| rule.owed(at("10:00:00"), at(now), Missed::Once, 9).next;
        assert_eq!(next(Rule::Every(1000), "09:50:00"), at("09:50:01"));
        assert_eq!(next(Rule::Every(100), "09:59:59"), at("10:00:00.1"));
        assert_eq!(next(cron("@hourly"), "09:10:00"), at("11:00:00"));
    }
}

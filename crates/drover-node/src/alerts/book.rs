//! Which sightings are worth telling. It does no I/O, and is told the time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use drover_core::Time;
use serde::{Deserialize, Serialize};

use super::alert::Status;
use super::settings::Event;
use super::sighting::{Look, Nature, Sighting, Subject};

/// How long a trouble has to stay away to be over. Each relapse makes it four times as long, up to half an hour.
const CALM: Duration = Duration::from_secs(5);
/// A child that is about to crash again looks well for a while.
const CALM_AFTER_CRASH: Duration = Duration::from_secs(10);
/// The end of a store's trouble is told promptly, unless the store comes and goes more often than this.
const PROMPT_STORE_RELAPSES: u32 = 2;
/// For this long, trouble that comes back is a relapse and a notice is a repeat.
const MEMORY: Duration = Duration::from_hours(1);
/// Trouble that lingers with nothing new for this long is dropped without a word.
pub(super) const OBLIVION: Duration = Duration::from_hours(24 * 7);

pub(super) struct News {
    pub subject: Subject,
    pub status: Status,
    pub count: u64,
    pub since: Time,
    /// `None` for a recovery.
    pub sighting: Option<Sighting>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Book(BTreeMap<String, Entry>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Entry {
    subject: Subject,
    is_notice: bool,
    since: Time,
    /// Zero once its recovery has been told.
    count: u64,
    /// The digits of its count and of its age in hours when it was last told.
    told: Option<(u32, u32)>,
    /// The last look that had a sighting of it, to the hour.
    sighted_at: Time,
    /// The first look that no longer found it.
    gone_at: Option<Time>,
    relapses: u32,
}

impl Book {
    pub fn enter(&mut self, look: Look, wants: impl Fn(Event) -> bool, now: Time) -> Vec<News> {
        let mut present: BTreeSet<_> = look.lingering.iter().map(|subject| key(subject, false)).collect();
        let mut news = Vec::new();
        for sighting in look.sightings.into_iter().filter(|sighting| wants(sighting.subject.event)) {
            let is_notice = matches!(sighting.nature, Nature::Notices(_));
            let key = key(&sighting.subject, is_notice);
            let entry = self.0.entry(key.clone()).or_insert_with(|| Entry::new(&sighting.subject, is_notice));
            news.extend(entry.sight(sighting, now));
            present.insert(key);
        }
        self.0.retain(|key, entry| {
            if !wants(entry.subject.event) || now.since(entry.sighted_at) >= OBLIVION {
                return false;
            }
            if entry.count > 0 && present.contains(key) {
                entry.gone_at = None;
                return true;
            }
            let away = now.since(*entry.gone_at.get_or_insert(now));
            news.extend(entry.miss(away, now));
            (entry.count > 0 && !entry.is_notice) || (away < MEMORY && (entry.is_notice || entry.relapses > 0))
        });
        news
    }
}

impl Entry {
    fn new(subject: &Subject, is_notice: bool) -> Self {
        let (since, count, told, sighted_at, gone_at, relapses) = Default::default();
        Self { subject: subject.clone(), is_notice, since, count, told, sighted_at, gone_at, relapses }
    }

    fn sight(&mut self, sighting: Sighting, now: Time) -> Option<News> {
        if self.count == 0 {
            self.since = sighting.since;
        }
        // Coarse, so that a book in which nothing happens is not written again.
        if now.since(self.sighted_at) >= MEMORY {
            self.sighted_at = now;
        }
        let (occurrences, patience) = match sighting.nature {
            Nature::State(patience) => (u64::from(self.count == 0 || self.gone_at.is_some()), patience),
            Nature::Blows(count) | Nature::Notices(count) => (count, Duration::ZERO),
        };
        self.count += occurrences;
        self.gone_at = None;
        let age = now.since(self.since);
        let rank = (digits(self.count), digits(age.as_secs() / 3600));
        if !self.told.map_or(age >= patience, |told| rank.0 > told.0 || rank.1 > told.1) {
            return None;
        }
        self.told = Some(rank);
        Some(self.news(if self.is_notice { Status::Notice } else { Status::Firing }, Some(sighting)))
    }

    /// It has not been found for `away`.
    fn miss(&mut self, away: Duration, now: Time) -> Option<News> {
        if self.told.is_none() {
            self.count = 0;
        }
        if self.count == 0 || self.is_notice || away < self.calm() {
            return None;
        }
        let recovery = self.news(Status::Resolved, None);
        (self.count, self.told, self.gone_at, self.relapses) = (0, None, Some(now), self.relapses + 1);
        Some(recovery)
    }

    fn calm(&self) -> Duration {
        let (calm, relapses) = match self.subject.event {
            Event::Crash => (CALM_AFTER_CRASH, self.relapses),
            Event::Store => (CALM, self.relapses.saturating_sub(PROMPT_STORE_RELAPSES)),
            _ => (CALM, self.relapses),
        };
        calm.saturating_mul(4_u32.saturating_pow(relapses)).min(MEMORY / 2)
    }

    fn news(&self, status: Status, sighting: Option<Sighting>) -> News {
        News { subject: self.subject.clone(), status, count: self.count, since: self.since, sighting }
    }
}

fn key(subject: &Subject, is_notice: bool) -> String {
    format!("{} {}{}", subject.event, subject.name, if is_notice { " notice" } else { "" })
}

fn digits(number: u64) -> u32 {
    number.checked_ilog10().map_or(0, |log| log + 1)
}

#[cfg(test)]
mod tests {
    use super::Status::{Firing, Notice, Resolved};
    use super::*;

    /// Looks once a second, and returns the second, the status and the count of all that is told.
    fn told(event: Event, seconds: u64, seen: impl Fn(u64) -> Option<Nature>) -> Vec<(u64, Status, u64)> {
        let (mut book, mut told) = (Book::default(), Vec::new());
        for second in 0..seconds {
            let (now, subject) = (Time((1_700_000_000 + second) * 1000), Subject::new(event, "x"));
            let (summary, detail, advice) = Default::default();
            let sighting = seen(second).map(|nature| Sighting { subject, nature, since: now, summary, detail, advice });
            let news = book.enter(Look { sightings: Vec::from_iter(sighting), lingering: Vec::new() }, |_| true, now);
            told.extend(news.iter().map(|news| (second, news.status, news.count)));
        }
        assert_eq!(book, Book::default(), "everything is forgotten in the end");
        told
    }

    #[test]
    fn repeats_are_told_at_each_power_of_ten() {
        let told = told(Event::Crash, 5_000, |second| (second < 500).then_some(Nature::Blows(1)));
        assert_eq!(told, [(0, Firing, 1), (9, Firing, 10), (99, Firing, 100), (510, Resolved, 500)]);
    }

    #[test]
    fn a_state_is_told_if_it_lasts_and_again_after_one_hour_and_ten() {
        let state = Nature::State(Duration::from_secs(5));
        let told = told(Event::Store, 45_000, |second| (second < 3 || (10..40_000).contains(&second)).then_some(state));
        assert_eq!(told, [(15, Firing, 1), (3_610, Firing, 1), (36_010, Firing, 1), (40_005, Resolved, 1)]);
    }

    #[test]
    fn trouble_that_comes_and_goes_soon_counts_as_one() {
        let told = told(Event::Crash, 8_000, |second| (second < 3_000 && second % 60 == 0).then_some(Nature::Blows(1)));
        let statuses: Vec<_> = told.iter().map(|(_, status, _)| *status).collect();
        assert_eq!(statuses, [Firing, Resolved, Firing, Resolved, Firing, Firing, Resolved]);
    }

    #[test]
    fn a_notice_is_thinned_and_has_no_recovery() {
        let notice = |second| (second < 1_200 && second % 100 == 0).then_some(Nature::Notices(1));
        assert_eq!(told(Event::Schedule, 5_000, notice), [(0, Notice, 1), (900, Notice, 10)]);
    }
}

//! Durations counted in buckets, which can be added up over slots and nodes as percentiles cannot.

use std::time::Duration;

use serde::{Deserialize, Serialize};

const PER_DECADE: [u64; 9] = [10, 15, 20, 25, 30, 40, 50, 60, 80];

/// The buckets' upper bounds in microseconds, from 10 µs to 22 hours. One more bucket takes the rest.
const BOUNDS: [u64; 90] = {
    let (mut bounds, mut index) = ([0; 90], 0);
    while index < bounds.len() {
        bounds[index] = PER_DECADE[index % PER_DECADE.len()] * 10_u64.pow((index / PER_DECADE.len()) as u32);
        index += 1;
    }
    bounds
};

/// All times are in microseconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    /// Without its empty tail.
    buckets: Vec<u64>,
    sum: u64,
    shortest: Option<u64>,
    longest: u64,
}

impl Histogram {
    pub(super) fn add(&mut self, duration: Duration) {
        let micros = duration.as_micros() as u64;
        let bucket = BOUNDS.partition_point(|bound| *bound < micros);
        self.make_room(bucket + 1);
        self.buckets[bucket] += 1;
        self.sum = self.sum.saturating_add(micros);
        self.widen(Some(micros), micros);
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        self.make_room(other.buckets.len());
        self.buckets.iter_mut().zip(&other.buckets).for_each(|(mine, theirs)| *mine += theirs);
        self.sum = self.sum.saturating_add(other.sum);
        self.widen(other.shortest, other.longest);
    }

    fn make_room(&mut self, buckets: usize) {
        if self.buckets.len() < buckets {
            self.buckets.resize(buckets, 0);
        }
    }

    fn widen(&mut self, shortest: Option<u64>, longest: u64) {
        self.shortest = self.shortest.into_iter().chain(shortest).min();
        self.longest = self.longest.max(longest);
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub fn sum(&self) -> Duration {
        Duration::from_micros(self.sum)
    }

    /// How many took at most `bound`. It is exact for 1, 1.5, 2, 2.5, 3, 4, 5, 6 or 8 seconds times a power of ten.
    pub fn count_within(&self, bound: Duration) -> u64 {
        self.buckets.iter().take(BOUNDS.partition_point(|upper| u128::from(*upper) <= bound.as_micros())).sum()
    }

    /// The time within which this `share` of them fell, taking them to be spread evenly over their bucket.
    pub fn quantile(&self, share: f64) -> Duration {
        let mut rank = share * self.count() as f64;
        for (bucket, count) in self.buckets.iter().map(|count| *count as f64).enumerate() {
            if count > 0.0 && rank <= count {
                let lower = bucket.checked_sub(1).map(|below| BOUNDS[below]).max(self.shortest).unwrap_or(0);
                let upper = BOUNDS.get(bucket).map_or(self.longest, |bound| self.longest.min(*bound));
                return Duration::from_micros(lower + (upper.saturating_sub(lower) as f64 * rank / count) as u64);
            }
            rank -= count;
        }
        Duration::from_micros(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(millis: impl IntoIterator<Item = u64>) -> Histogram {
        let mut histogram = Histogram::default();
        millis.into_iter().for_each(|millis| histogram.add(Duration::from_millis(millis)));
        histogram
    }

    #[test]
    fn percentiles_survive_being_added_up() {
        let mut both = of(1..=300);
        both.absorb(&of(301..=1000));
        assert_eq!(both, of(1..=1000));
        assert_eq!([0.5, 0.95, 1.0].map(|share| both.quantile(share).as_millis()), [500, 950, 1000]);
        assert_eq!(both.count_within(Duration::from_millis(250)), 250);
    }

    #[test]
    fn a_lone_run_is_told_exactly_however_long() {
        for millis in [0, 137, 200_000_000] {
            assert_eq!(of([millis]).quantile(0.5), Duration::from_millis(millis));
        }
    }
}

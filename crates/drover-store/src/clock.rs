use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use drover_core::Time;

/// The store's clock, as well as this process knows it.
#[derive(Debug, Default)]
pub struct Clock {
    /// How far the store is ahead of this machine, in milliseconds.
    offset: AtomicI64,
    /// Zero unless the clock has been set.
    fixed: AtomicU64,
}

impl Clock {
    pub fn now(&self) -> Time {
        self.fixed().unwrap_or_else(|| Time(Time::now().0.saturating_add_signed(self.offset.load(Relaxed))))
    }

    /// Stops the clock at `time`, for the store as well. For tests.
    pub fn set(&self, time: Time) {
        self.fixed.store(time.0, Relaxed);
    }

    pub(crate) fn fixed(&self) -> Option<Time> {
        Some(Time(self.fixed.load(Relaxed))).filter(|time| time.0 > 0)
    }

    /// Takes in a reading of the store's clock made between two readings of this machine's.
    ///
    /// The offset changes only as far as the reading disproves it, so clocks that agree are left alone.
    pub(crate) fn observe(&self, sent: Time, reading: Time, received: Time) {
        let ahead_of = |local: Time| reading.0.cast_signed() - local.0.cast_signed();
        self.offset.store(self.offset.load(Relaxed).max(ahead_of(received)).min(ahead_of(sent)), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reading_that_disproves_the_offset_changes_it() {
        let clock = Clock::default();
        clock.observe(Time(1_000), Time(1_020), Time(1_500));
        assert_eq!(clock.offset.load(Relaxed), 0);
        clock.observe(Time(1_000), Time(61_001), Time(1_002));
        assert_eq!(clock.offset.load(Relaxed), 59_999);
        clock.observe(Time(90_000), Time(30_001), Time(90_002));
        assert_eq!(clock.offset.load(Relaxed), -59_999);
    }
}

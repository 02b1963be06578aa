//! Memory and CPU readings, each summed over a child and all that it has started.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::os::{self, Reading};

/// The kernel counts CPU time in hundredths of a second, so a shorter window would show only noise.
const SHORTEST_WINDOW: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Resident bytes.
    pub memory: u64,
    /// Percent of one core, lately.
    pub cpu: f64,
}

#[derive(Clone, Copy)]
struct Window {
    opened: Instant,
    cpu_time: Duration,
    last_percent: Option<f64>,
}

/// Remembers enough of earlier readings to turn CPU time into a rate.
#[derive(Default)]
pub struct Meter {
    windows: HashMap<u32, Window>,
}

impl Meter {
    /// Reads the children, given by pid with the time each started. It blocks for some 10 µs a child.
    pub fn read(&mut self, children: &HashMap<u32, Instant>) -> HashMap<u32, Usage> {
        self.windows.retain(|pid, _| children.contains_key(pid));
        let now = Instant::now();
        let usage = |(pid, reading): (u32, Reading)| {
            let fresh = Window { opened: children[&pid], cpu_time: Duration::ZERO, last_percent: None };
            let cpu = self.windows.entry(pid).or_insert(fresh).advance(now, reading.cpu_time);
            (pid, Usage { memory: reading.resident_bytes, cpu })
        };
        totals(children).into_iter().map(usage).collect()
    }
}

/// This process's own resident bytes, where the system tells.
pub fn own_memory() -> Option<u64> {
    Some(os::reading(rustix::process::getpid())?.resident_bytes)
}

fn totals(children: &HashMap<u32, Instant>) -> HashMap<u32, Reading> {
    let mut totals = HashMap::<u32, Reading>::new();
    for (pid, session) in os::processes() {
        let leader = session.as_raw_pid().unsigned_abs();
        if children.contains_key(&leader)
            && let Some(reading) = os::reading(pid)
        {
            let total = totals.entry(leader).or_default();
            total.resident_bytes += reading.resident_bytes;
            total.cpu_time += reading.cpu_time;
        }
    }
    totals
}

impl Window {
    fn advance(&mut self, now: Instant, cpu_time: Duration) -> f64 {
        let length = now - self.opened;
        let share = cpu_time.saturating_sub(self.cpu_time).div_duration_f64(length.max(SHORTEST_WINDOW));
        let percent = (share * 1000.0).round() / 10.0;
        if length >= SHORTEST_WINDOW {
            *self = Self { opened: now, cpu_time, last_percent: Some(percent) };
        }
        self.last_percent.unwrap_or(percent)
    }
}

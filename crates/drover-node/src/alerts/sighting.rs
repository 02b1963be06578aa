//! Trouble as it is seen, and the words for it.

use std::time::Duration;

use drover_core::Time;
use drover_core::limits::cut;
use serde::{Deserialize, Serialize};

use super::settings::Event;

const DETAIL_BYTES: usize = 1_000;

/// What is in trouble. Sightings with the same subject are repeats.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Subject {
    pub event: Event,
    /// Of a queue, a pool or process, a schedule, a host or the store.
    pub name: String,
}

impl Subject {
    pub fn new(event: Event, name: impl ToString) -> Self {
        Self { event, name: name.to_string() }
    }

    pub fn all_clear(&self) -> String {
        let name = &self.name;
        match self.event {
            Event::Crash => format!("{name} has stopped crashing"),
            Event::Dead => format!("jobs have stopped dying in queue {name}"),
            Event::Wait => format!("queue {name} has caught up"),
            Event::Unserved => format!("queue {name} no longer has jobs that nothing serves"),
            Event::Store => "the store is working again".into(),
            Event::Node => format!("the node on {name} is back, or has been replaced"),
            Event::Breaker => format!("the breaker of queue {name} has closed"),
            Event::Schedule => format!("schedule {name} is no longer failing"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Nature {
    /// It is seen at every look while it lasts, and told once it has lasted this long.
    State(Duration),
    /// It has happened this many times since the last look.
    Blows(u64),
    /// Likewise, but it is over already, so no recovery follows.
    Notices(u64),
}

#[derive(Debug, Clone)]
pub(super) struct Sighting {
    pub subject: Subject,
    pub nature: Nature,
    pub since: Time,
    /// It holds no text of a job's or a child's, as it goes in a mail's subject.
    pub summary: String,
    pub detail: String,
    pub advice: String,
}

/// All that one look has found.
#[derive(Default)]
pub(super) struct Look {
    pub sightings: Vec<Sighting>,
    /// Those with nothing new to tell, whose trouble is not over if they have any.
    pub lingering: Vec<Subject>,
}

/// Anybody's text, made short and free of what a terminal or a reader's eye would obey.
pub(super) fn tame(text: &str) -> String {
    let is_unruly =
        |c: char| c.is_control() && c != '\n' || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut tamed = text.trim().replace("\r\n", "\n").replace(is_unruly, " ");
    cut(&mut tamed, DETAIL_BYTES);
    tamed
}

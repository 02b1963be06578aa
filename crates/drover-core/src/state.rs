use std::fmt;
use std::ops::{Index, IndexMut};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::limits::excerpt;

/// Where a job is in its life. Both stores keep these numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ready = 0,
    Scheduled = 1,
    Retrying = 2,
    Blocked = 3,
    Running = 4,
    Done = 5,
    Dead = 6,
    Cancelled = 7,
}

impl State {
    pub const ALL: [Self; 8] = [
        Self::Ready,
        Self::Scheduled,
        Self::Retrying,
        Self::Blocked,
        Self::Running,
        Self::Done,
        Self::Dead,
        Self::Cancelled,
    ];

    pub fn from_number(number: u8) -> Option<Self> {
        Self::ALL.get(usize::from(number)).copied()
    }

    pub fn as_str(self) -> &'static str {
        ["ready", "scheduled", "retrying", "blocked", "running", "done", "dead", "cancelled"][self as usize]
    }

    /// Whether the job has yet to run, or to run again.
    pub fn is_waiting(self) -> bool {
        self < Self::Running
    }

    pub fn has_ended(self) -> bool {
        self > Self::Running
    }
}

impl FromStr for State {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|state| state.as_str() == text).ok_or_else(|| {
            format!("{} is not a state; use one of {}", excerpt(text), Self::ALL.map(Self::as_str).join(", "))
        })
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A number of jobs for every state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts(pub [u64; 8]);

impl Counts {
    /// Jobs that are waiting or running.
    pub fn unfinished(&self) -> u64 {
        self.0[..=State::Running as usize].iter().sum()
    }
}

impl Index<State> for Counts {
    type Output = u64;

    fn index(&self, state: State) -> &u64 {
        &self.0[state as usize]
    }
}

impl IndexMut<State> for Counts {
    fn index_mut(&mut self, state: State) -> &mut u64 {
        &mut self.0[state as usize]
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(State::ALL.into_iter().zip(self.0))
    }
}

impl<'de> Deserialize<'de> for Counts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let counts = std::collections::HashMap::<State, u64>::deserialize(deserializer)?;
        Ok(Self(State::ALL.map(|state| counts.get(&state).copied().unwrap_or(0))))
    }
}

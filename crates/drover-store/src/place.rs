//! A job's place: bytes that sort it among the jobs of its state. `redis/lua/place.lua` makes the same bytes.
//!
//! | State | Fields, big-endian, with their bytes |
//! |---|---|
//! | ready | priority 2, order 6, ready since 6, size 4 |
//! | scheduled, retrying | due 6, sequence 6, precedence 2, size 4 |
//! | blocked | lane, a zero byte, sequence 6, due 6, precedence 2, size 4 |
//! | done, dead, cancelled | ended at 6, sequence 6, zero 2, size 4 |
//!
//! Since a place has all that the next step needs, promoting, trimming and bounding a batch read no job.

use drover_core::{State, Time};
use smallvec::SmallVec;

use crate::Precedence;

/// The length of a place, less any lane.
const WIDTH: usize = 18;
/// Ordinary jobs count up from here, and `front` jobs down.
const MIDDLE_ORDER: u64 = 1 << 47;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Place {
    pub state: State,
    bytes: SmallVec<[u8; WIDTH]>,
}

impl Place {
    pub fn ready(precedence: Precedence, sequence: u64, since: Time, size: usize) -> Self {
        let order = if precedence.0 % 2 == 1 { MIDDLE_ORDER - sequence } else { MIDDLE_ORDER + sequence };
        Self::pack(State::Ready, &[], [(precedence.level().into(), 2), (order, 6), (since.0, 6), (size as u64, 4)])
    }

    /// For a job that waits for a time, or has ended.
    pub fn timed(state: State, at: Time, sequence: u64, precedence: Precedence, size: usize) -> Self {
        Self::pack(state, &[], [(at.0, 6), (sequence, 6), (precedence.0.into(), 2), (size as u64, 4)])
    }

    pub fn blocked(lane: &str, sequence: u64, due: Time, precedence: Precedence, size: usize) -> Self {
        let fields = [(sequence, 6), (due.0, 6), (precedence.0.into(), 2), (size as u64, 4)];
        Self::pack(State::Blocked, &[lane.as_bytes(), &[0]].concat(), fields)
    }

    /// The bytes that a lane's places from this sequence number on sort after.
    pub fn in_lane(lane: &str, sequence: u64) -> Vec<u8> {
        [lane.as_bytes(), &[0], &sequence.to_be_bytes()[2..]].concat()
    }

    #[inline]
    fn pack(state: State, prefix: &[u8], fields: [(u64, usize); 4]) -> Self {
        let (mut packed, mut at) = ([0; WIDTH], 0);
        for (value, width) in fields {
            packed[at..at + width].copy_from_slice(&value.to_be_bytes()[8 - width..]);
            at += width;
        }
        let mut bytes = SmallVec::from_buf(packed);
        if !prefix.is_empty() {
            bytes.insert_from_slice(0, prefix);
        }
        Self { state, bytes }
    }

    /// Takes a place off the front of `bytes`, and returns the rest.
    pub fn split(state: State, bytes: &[u8]) -> Option<(Self, &[u8])> {
        let lane = if state == State::Blocked { bytes.iter().position(|byte| *byte == 0)? + 1 } else { 0 };
        let (place, rest) = bytes.split_at_checked(lane + WIDTH)?;
        Some((Self { state, bytes: place.into() }, rest))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// When the job became ready, is due, or ended.
    pub fn time(&self) -> Time {
        Time(match self.state {
            State::Ready => self.field(8, 6),
            State::Blocked => self.field(6, 6),
            _ => self.field(0, 6),
        })
    }

    /// Of a job that is not ready.
    pub fn sequence(&self) -> u64 {
        self.field(if self.state == State::Blocked { 0 } else { 6 }, 6)
    }

    /// Of a ready job that did not go to the front.
    pub fn sequence_at_back(&self) -> u64 {
        self.field(2, 6).saturating_sub(MIDDLE_ORDER)
    }

    /// Of a job that waits for a time or a turn.
    pub fn precedence(&self) -> Precedence {
        Precedence(self.field(12, 2) as u16)
    }

    /// The bytes that every ready job of a lower priority sorts after.
    pub fn next_priority(&self) -> [u8; 2] {
        (self.field(0, 2) as u16).saturating_add(1).to_be_bytes()
    }

    /// Of the job's body and story.
    pub fn size(&self) -> usize {
        self.field(14, 4) as usize
    }

    fn field(&self, offset: usize, width: usize) -> u64 {
        read_number(&self.bytes[self.bytes.len() - WIDTH + offset..][..width])
    }
}

pub(crate) fn read_number(big_endian: &[u8]) -> u64 {
    big_endian.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Counts the bytes of a batch that is being gathered.
#[derive(Default)]
pub(crate) struct Budget(usize);

impl Budget {
    /// Whether there was still room for an item, which then takes up `size`.
    pub fn admits(&mut self, size: usize) -> bool {
        let room = self.0 < crate::BATCH_BYTES;
        self.0 += size;
        room
    }
}

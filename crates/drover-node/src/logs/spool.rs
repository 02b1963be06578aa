//! The bounded buffer between those who log and the thread that writes.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Above this, children's output waits for the writer.
const OUTPUT_ROOM: usize = 256 << 10;

/// Above this, even the node's own lines are dropped.
const ROOM: usize = 8 << 20;

/// A writer that takes longer is stuck, and nobody waits for it again until it moves.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Spool {
    state: Mutex<State>,
    added: Condvar,
    moved: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<u8>,
    dropped: usize,
    writing: bool,
    stuck: bool,
}

impl Spool {
    /// Never blocks.
    pub fn add(&self, lines: &[u8]) {
        self.add_within(&mut self.state.lock(), lines, ROOM);
    }

    pub fn add_when_there_is_room(&self, lines: &[u8]) {
        let mut state = self.state.lock();
        let is_full = |state: &mut State| state.waiting.len() >= OUTPUT_ROOM && !state.stuck;
        if self.moved.wait_while_for(&mut state, is_full, PATIENCE).timed_out() {
            state.stuck = true;
        }
        self.add_within(&mut state, lines, OUTPUT_ROOM);
    }

    fn add_within(&self, state: &mut State, lines: &[u8], room: usize) {
        if state.waiting.len() < room {
            state.waiting.extend_from_slice(lines);
            self.added.notify_one();
        } else {
            state.dropped += lines.len();
        }
    }

    pub fn flush(&self) {
        let is_busy = |state: &mut State| state.writing || !state.waiting.is_empty();
        self.moved.wait_while_for(&mut self.state.lock(), is_busy, PATIENCE);
    }

    /// Hands each batch of lines to `write`, with the number of bytes dropped after it.
    pub fn drain(&self, mut write: impl FnMut(&[u8], usize)) -> ! {
        loop {
            let (lines, dropped) = {
                let mut state = self.state.lock();
                state.writing = false;
                self.moved.notify_all();
                self.added.wait_while(&mut state, |state| state.waiting.is_empty());
                let taken = std::mem::replace(&mut *state, State { writing: true, ..State::default() });
                (taken.waiting, taken.dropped)
            };
            write(&lines, dropped);
        }
    }
}

//! Splits what a child writes into frames, in bounded memory.

use super::Frame;

/// Enough of an overlong line to tell what it was.
const KEPT_START: usize = 4 << 10;

const SMALLEST_READ: usize = 1 << 10;

/// A buffer that one large frame has grown beyond this is given back.
const LARGEST_IDLE: usize = 256 << 10;

pub(crate) struct Inbox {
    bytes: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// No line ends between `start` and here.
    searched: usize,
    /// How much has been cut out of the line at `start`.
    dropped: usize,
    longest_line: usize,
}

impl Inbox {
    pub fn new(longest_line: usize) -> Self {
        Self { bytes: Vec::new(), start: 0, searched: 0, dropped: 0, longest_line }
    }

    /// The buffer, with spare capacity to read into.
    pub fn room(&mut self) -> &mut Vec<u8> {
        let was_full = self.bytes.len() == self.bytes.capacity();
        let wanted = if was_full { self.bytes.len().clamp(SMALLEST_READ, 64 << 10) * 2 } else { SMALLEST_READ };
        self.bytes.drain(..self.start);
        self.searched -= self.start;
        self.start = 0;
        if self.bytes.is_empty() && self.bytes.capacity() > LARGEST_IDLE {
            self.bytes = Vec::new();
        }
        self.bytes.reserve(wanted);
        &mut self.bytes
    }

    pub fn next(&mut self) -> Option<Result<Frame<'_>, String>> {
        loop {
            let Some(found) = memchr::memchr(b'\n', &self.bytes[self.searched..]) else {
                self.cut_if_overlong();
                self.searched = self.bytes.len();
                return None;
            };
            let line = self.start..self.searched + found;
            (self.start, self.searched) = (line.end + 1, line.end + 1);
            if self.dropped > 0 {
                let length = line.len() + std::mem::take(&mut self.dropped);
                return Some(Frame::salvage(&self.bytes[line][..KEPT_START], length));
            }
            if !self.bytes[line.clone()].trim_ascii_start().is_empty() {
                return Some(Frame::parse(&self.bytes[line]));
            }
        }
    }

    fn cut_if_overlong(&mut self) {
        let length = self.bytes.len() - self.start;
        if self.dropped > 0 || length > self.longest_line.max(KEPT_START) {
            self.dropped += length - KEPT_START;
            self.bytes.truncate(self.start + KEPT_START);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_any_split_and_an_overlong_neighbour() {
        let huge = "x".repeat(1 << 20);
        let stream = format!(
            "{{\"op\":\"taking\",\"ref\":1}}\r\n\n{{\"op\":\"done\",\"ref\":1,\"result\":\"{huge}\"}}\n\
             {{\"op\":\"done\",\"ref\":2,\"result\":7}}\n"
        );
        for size in [1, 7, 4096, 65_536] {
            let (mut inbox, mut seen) = (Inbox::new(10_000), Vec::new());
            for piece in stream.as_bytes().chunks(size) {
                inbox.room().extend_from_slice(piece);
                while let Some(frame) = inbox.next() {
                    let frame = frame.unwrap();
                    seen.push((frame.reference.unwrap(), frame.result.is_some(), frame.note.is_some()));
                }
                assert!(inbox.bytes.capacity() <= LARGEST_IDLE);
            }
            assert_eq!(seen, [(1, false, false), (1, false, true), (2, true, false)], "{size}");
        }
    }
}

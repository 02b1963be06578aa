//! A command's standard error, on its way to the job's log.

use std::time::Duration;

use drover_core::limits::LOG_BYTES;
use tokio::time::Instant;

/// A full log a second. Beyond that pace, lines would be passed on only to be cut.
const PAUSE_PER_BYTE: Duration = Duration::from_micros(4);

pub(super) struct JobLog {
    pub bytes: Vec<u8>,
    was_cut: bool,
    resume_at: Instant,
    /// The last line that was not blank.
    pub last_line: String,
}

impl JobLog {
    pub fn new() -> Self {
        Self { bytes: Vec::new(), was_cut: false, resume_at: Instant::now(), last_line: String::new() }
    }

    /// Drops what the log could not keep anyway.
    pub fn trim(&mut self) {
        if self.bytes.len() > 2 * LOG_BYTES {
            self.bytes.drain(..self.bytes.len() - LOG_BYTES);
            self.was_cut = true;
        }
    }

    /// Waits until there are whole lines, and it is time for them.
    pub fn due(&self) -> impl Future<Output = ()> + use<> {
        let at = self.bytes.contains(&b'\n').then_some(self.resume_at);
        async move {
            match at {
                Some(at) => tokio::time::sleep_until(at).await,
                None => std::future::pending().await,
            }
        }
    }

    /// Passes on the whole lines, and at the end of the output the rest too.
    pub fn pass_on(&mut self, at_end: bool, mut log: impl FnMut(String)) {
        let whole = if at_end { self.bytes.len() } else { memchr::memrchr(b'\n', &self.bytes).map_or(0, |at| at + 1) };
        let text = String::from_utf8_lossy(&self.bytes[..whole]);
        let mark = std::mem::take(&mut self.was_cut).then_some("… [lines cut]");
        mark.into_iter().chain(text.lines()).for_each(|line| log(line.to_owned()));
        if let Some(last) = text.lines().rfind(|line| !line.trim().is_empty()) {
            last.trim().clone_into(&mut self.last_line);
        }
        self.resume_at = Instant::now() + PAUSE_PER_BYTE * whole as u32;
        self.bytes.drain(..whole);
    }
}

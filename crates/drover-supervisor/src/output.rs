//! Reading what children print, on a thread of its own so that a flood slows nothing else.

use std::collections::VecDeque;
use std::io::{self, PipeReader};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::unix::pipe;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

const READ_SIZE: usize = 32 * 1024;

/// A longer line is passed on in pieces, so that output with no line breaks cannot fill memory.
const LONGEST_LINE: usize = 64 * 1024;

const KEPT_LINES: usize = 20;
const KEPT_LINE_LENGTH: usize = 1000;

/// A process that escaped its group can hold the pipe open for ever.
const FINAL_READ: Duration = Duration::from_millis(100);

type LastLines = Arc<Mutex<VecDeque<String>>>;

/// The thread. It ends when this is dropped.
pub(crate) struct Drain {
    runtime: Handle,
    _alive: oneshot::Sender<()>,
}

/// One child's standard output and error, in the order written.
pub struct Output {
    last_lines: LastLines,
    reader: JoinHandle<io::Result<()>>,
}

impl Drain {
    pub fn start() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_io().build()?;
        let (alive, dropped) = oneshot::channel();
        let drain = Self { runtime: runtime.handle().clone(), _alive: alive };
        std::thread::Builder::new().name("output".into()).spawn(move || runtime.block_on(dropped))?;
        Ok(drain)
    }

    pub fn follow(&self, pipe: PipeReader, on_lines: impl FnMut(&str) + Send + 'static) -> Output {
        let last_lines = LastLines::default();
        Output { reader: self.runtime.spawn(read(pipe, last_lines.clone(), on_lines)), last_lines }
    }
}

impl Output {
    /// The last lines of a child that has ended.
    pub async fn finish(mut self) -> Vec<String> {
        let _ = tokio::time::timeout(FINAL_READ, &mut self.reader).await;
        self.last_lines.lock().iter().cloned().collect()
    }
}

async fn read(pipe: PipeReader, last_lines: LastLines, mut on_lines: impl FnMut(&str)) -> io::Result<()> {
    let pipe = pipe::Receiver::from_owned_fd(pipe.into())?;
    let mut pending = Vec::new();
    loop {
        pipe.readable().await?;
        pending.reserve(READ_SIZE);
        let ended = match pipe.try_read_buf(&mut pending) {
            Ok(length) => length == 0,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                // Hundreds of quiet children should not each keep a buffer.
                pending.shrink_to_fit();
                continue;
            }
            Err(error) => return Err(error),
        };
        let whole = if ended { pending.len() } else { whole_lines(&pending) };
        if whole > 0 {
            let text = String::from_utf8_lossy(&pending[..whole]);
            remember(&mut last_lines.lock(), &text);
            on_lines(&text);
            pending.drain(..whole);
        }
        if ended {
            return Ok(());
        }
        tokio::task::yield_now().await;
    }
}

/// How many of the bytes can be passed on now.
fn whole_lines(bytes: &[u8]) -> usize {
    match bytes.iter().rposition(|byte| *byte == b'\n') {
        Some(last) => last + 1,
        None if bytes.len() < LONGEST_LINE => 0,
        None => bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len()),
    }
}

fn remember(kept: &mut VecDeque<String>, text: &str) {
    let newest_first: Vec<&str> = text.lines().rev().filter(|line| !line.trim().is_empty()).take(KEPT_LINES).collect();
    kept.extend(newest_first.iter().rev().map(|line| line[..line.floor_char_boundary(KEPT_LINE_LENGTH)].to_owned()));
    kept.drain(..kept.len().saturating_sub(KEPT_LINES));
}

//! The sizes past which input is refused, or text is cut.

use std::time::Duration;

/// The default for `max_payload`, which bounds payloads and results.
pub const DEFAULT_PAYLOAD_BYTES: usize = 1 << 20;
/// The highest that `max_payload` may be set.
pub const MAX_PAYLOAD_BYTES: usize = 16 << 20;
pub const JSON_DEPTH: usize = 128;
pub const BULK_JOBS: usize = 10_000;
pub const BULK_BYTES: usize = 32 << 20;
pub const CHAIN_STEPS: usize = 1_000;
/// For ids, types, unique keys and lanes.
pub const KEY_BYTES: usize = 255;
pub const NAME_BYTES: usize = 64;
pub const QUEUES: usize = 1_000;
/// Priorities run from minus this to this.
pub const PRIORITY: i32 = 10_000;
pub const ERROR_BYTES: usize = 16 << 10;
pub const LOG_BYTES: usize = 256 << 10;
/// Remembered besides the first.
pub const RECENT_ATTEMPTS: usize = 20;
/// A job that was running at this many node deaths is taken for their cause.
pub const NODE_DEATHS: u8 = 10;
/// Outlasts a client's 10 s of retries, so that a repeated push still finds its id.
pub const MIN_HISTORY_AGE: Duration = Duration::from_secs(30);

const CUT_MARK: &str = "… [cut]";

/// Shortens `text` to at most `bytes`, ending it with a mark if anything was dropped.
pub fn cut(text: &mut String, bytes: usize) {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes.saturating_sub(CUT_MARK.len())));
        text.push_str(CUT_MARK);
    }
}

/// The start of `text`, quoted and escaped, for showing a bad value in an error.
pub fn excerpt(text: &str) -> String {
    let mut start = text[..text.floor_char_boundary(81)].to_owned();
    cut(&mut start, 72);
    format!("{start:?}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters_and_marked() {
        let mut text = "漢".repeat(10);
        cut(&mut text, 20);
        assert_eq!(text, "漢漢漢… [cut]");
        cut(&mut text, 20);
        assert_eq!(text, "漢漢漢… [cut]");
    }
}

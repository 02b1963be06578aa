//! Turning a crontab or a supervisord config into sections of `drover.toml` that mean the same.

mod crontab;
mod draft;
mod ini;
mod supervisord;
mod template;

use std::path::Path;

use drover_core::Invalid;

pub use self::crontab::{CrontabOptions, crontab};
pub use self::draft::Imported;
pub use self::supervisord::supervisord;

/// `-` is standard input.
fn read(path: &Path) -> Result<String, Invalid> {
    let bytes = std::fs::read(if path == Path::new("-") { Path::new("/dev/stdin") } else { path });
    let bytes = bytes.map_err(|error| refusal(path, format!("cannot be read: {error}")))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}

fn refusal(path: &Path, why: impl Into<String>) -> Invalid {
    Invalid::new(path.display().to_string(), why)
}

/// An old comment in another encoding does no harm, but a command with a byte changed would.
fn check_text(line: &str) -> Result<(), String> {
    match line.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        true => Err("it is not UTF-8 text; save the file as UTF-8".into()),
        false => Ok(()),
    }
}

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Parts of the keys and values that mark a line as one that may hold a secret.
const SECRET_SIGNS: [&str; 16] = [
    "tok", "secret", "pass", "key", "auth", "env", "header", "args", "url", "hook", "://", "smtp", "slack", "dingtalk",
    "wecom", "feishu",
];
const LONGEST_LINE_SHOWN: usize = 200;

/// A config that cannot be used: where the fault is, and how to mend it.
#[derive(Debug, Clone, thiserror::Error)]
pub struct ConfigError {
    file: PathBuf,
    message: String,
    line: Option<Line>,
}

#[derive(Debug, Clone)]
struct Line {
    number: usize,
    shown: String,
    /// The columns to underline.
    fault: Range<usize>,
}

pub(super) fn may_hold_secret(text: &str) -> bool {
    let text = text.to_lowercase();
    SECRET_SIGNS.iter().any(|sign| text.contains(sign))
}

impl ConfigError {
    pub(super) fn new(file: &Path, message: impl Into<String>) -> Self {
        Self { file: file.to_owned(), message: message.into(), line: None }
    }

    /// Points at `span` of the file's `text`. Errors reach logs and the API, so a possible secret is left out.
    pub(super) fn at(mut self, text: &str, span: Range<usize>) -> Self {
        let before = &text[..text.floor_char_boundary(span.start)];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let whole = text[start..].lines().next().unwrap_or_default();
        let section = before[..start].lines().rfind(|line| line.trim_start().starts_with('[')).unwrap_or_default();
        let suggestion = self.message.split_once("did you mean").map_or("", |(_, key)| key);
        let statement = before[..start].lines().rfind(|line| line.contains('=')).filter(|_| !whole.contains('='));
        let secret = [whole, section, suggestion, statement.unwrap_or_default()].into_iter().any(may_hold_secret);
        let shown = match whole.split_once('=') {
            Some((key, _)) if secret && !key.contains("://") => format!("{key}= …"),
            _ if secret && !whole.trim_start().starts_with('[') => "…".into(),
            _ => whole.replace(char::is_control, " ").chars().take(LONGEST_LINE_SHOWN).collect(),
        };
        let width = shown.chars().count();
        let first = before[start..].chars().count().min(width.saturating_sub(1));
        let length = text.get(span).map_or(1, |fault| fault.chars().count());
        let fault = first..(first + length).min(width).max(first + 1);
        self.line = Some(Line { number: before.matches('\n').count() + 1, shown, fault });
        self
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, message) = (self.file.display(), &self.message);
        let Some(Line { number, shown, fault }) = &self.line else {
            return write!(f, "{file}: {message}");
        };
        let (indent, carets) = (" ".repeat(fault.start), "^".repeat(fault.len()));
        write!(f, "{file}, line {number}: {message}\n{number:>5} | {shown}\n      | {indent}{carets}")
    }
}

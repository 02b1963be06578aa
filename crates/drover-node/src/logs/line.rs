//! How a line of the log is written, and recognised again.

use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Format;

#[derive(Serialize)]
pub(super) struct Line<'a> {
    pub time: &'a str,
    /// `out` for what a child printed.
    pub level: &'static str,
    /// The pool or process that it is from or about; otherwise `drover`.
    pub name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<u64>,
    pub message: &'a str,
    #[serde(flatten)]
    pub fields: &'a Map<String, Value>,
}

impl Line<'_> {
    pub fn write(&self, format: Format, out: &mut Vec<u8>) {
        match format {
            Format::Json => {
                // JSON escapes the other control characters itself; these two ranges it lets through.
                let json = serde_json::to_string(self).unwrap_or_default();
                write_plain(&json, out, |character| format!("\\u{:04x}", character as u32));
                out.push(b'\n');
            }
            Format::Text => self.write_text(out),
        }
    }

    /// Every line of a long message gets the prefix, so none can pass for an entry of its own.
    fn write_text(&self, out: &mut Vec<u8>) {
        let escape = |character: char| character.escape_default().to_string();
        for (number, text) in self.message.split('\n').enumerate() {
            let _ = write!(out, "{} {:5} {}", self.time, self.level, self.name);
            let _ = self.index.map(|index| write!(out, "[{index}]"));
            out.extend_from_slice(if number == 0 { b" " } else { b" | " });
            write_plain(text, out, escape);
            for (key, value) in self.fields.iter().filter(|_| number == 0) {
                let is_word = |text: &&str| !text.is_empty() && !text.contains([' ', '"', '=']);
                let value = value.as_str().filter(is_word).map_or_else(|| value.to_string(), str::to_owned);
                write_plain(&format!(" {key}={value}"), out, escape);
            }
            out.push(b'\n');
        }
    }
}

/// Writes `text` with nothing in it that a terminal would obey.
fn write_plain(text: &str, out: &mut Vec<u8>, escape: impl Fn(char) -> String) {
    let mut written = 0;
    for (at, control) in text.char_indices().filter(|(_, character)| character.is_control() && *character != '\t') {
        out.extend_from_slice(&text.as_bytes()[written..at]);
        out.extend_from_slice(escape(control).as_bytes());
        written = at + control.len_utf8();
    }
    out.extend_from_slice(&text.as_bytes()[written..]);
}

/// The `name` of a line in either format.
pub(super) fn name_in(line: &str) -> Option<&str> {
    #[derive(Deserialize)]
    struct Named<'a> {
        name: &'a str,
    }

    if line.starts_with('{') {
        serde_json::from_str::<Named<'_>>(line).ok().map(|named| named.name)
    } else {
        line.split_ascii_whitespace().nth(2)?.split('[').next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(format: Format, message: &str) -> String {
        let fields = Map::from_iter([("id".into(), "a b".into()), ("pid".into(), 7.into())]);
        let mut out = Vec::new();
        Line { time: "T", level: "warn", name: "php", index: Some(2), message, fields: &fields }
            .write(format, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn text_cannot_forge_a_line_or_steer_a_terminal() {
        let text = written(Format::Text, "one\x1b[2J\r\ntwo");
        assert_eq!(text, "T warn  php[2] one\\u{1b}[2J\\r id=\"a b\" pid=7\nT warn  php[2] | two\n");
        assert!(text.lines().all(|line| name_in(line) == Some("php")));
    }

    #[test]
    fn json_is_one_object_a_line() {
        let text = written(Format::Json, "one\ntwo\u{9b}");
        let expected =
            r#"{"time":"T","level":"warn","name":"php","index":2,"message":"one\ntwo\u009b","id":"a b","pid":7}"#;
        assert_eq!(text, format!("{expected}\n"));
        assert_eq!(name_in(&text), Some("php"));
    }
}

//! Figures and job text as people read them.

use std::time::Duration;

use drover_core::Json;

/// `1,234,567`
pub(super) fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 job`, `2 jobs`
pub(super) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Two or three digits: `0.25`, `7.5`, `120`, `34k`.
pub(super) fn figure(number: f64) -> String {
    let (number, unit) = match number {
        1e6.. => (number / 1e6, "M"),
        1e4.. => (number / 1e3, "k"),
        10.0.. => return count(number.round() as u64),
        _ => (number, ""),
    };
    let scale = if number < 1.0 {
        100.0
    } else if number < 100.0 {
        10.0
    } else {
        1.0
    };
    format!("{}{unit}", (number * scale).round() / scale)
}

/// In the shortest unit of time that makes it at least one.
pub(super) fn rate(per_second: f64) -> String {
    let units = [(1.0, "s"), (60.0, "min"), (3_600.0, "h"), (86_400.0, "day")];
    let (seconds, unit) = units.into_iter().find(|(seconds, _)| per_second * seconds >= 0.999).unwrap_or(units[0]);
    format!("{}/{unit}", figure(per_second * seconds))
}

pub(super) fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.0001 { "<0.01%".into() } else { format!("{}%", figure(share * 100.0)) }
}

/// `0.4 ms`, `2.5 s`, `3m 20s`, `2d 4h`
pub(super) fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    let ((large, large_unit), (small, small_unit)) = match whole {
        _ if seconds > 0.0 && seconds < 0.9995 => return format!("{} ms", figure(seconds * 1e3)),
        0..60 => return format!("{} s", figure(seconds)),
        60..3_600 => ((whole / 60, 'm'), (whole % 60, 's')),
        3_600..86_400 => ((whole / 3_600, 'h'), (whole / 60 % 60, 'm')),
        _ => ((whole / 86_400, 'd'), (whole / 3_600 % 24, 'h')),
    };
    if small == 0 { format!("{large}{large_unit}") } else { format!("{large}{large_unit} {small}{small_unit}") }
}

pub(super) fn span(time: Duration) -> String {
    duration(time.as_secs_f64())
}

pub(super) fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Its first line, as far as a table has room for it.
pub(super) fn glimpse(text: &str) -> &str {
    start_of(text, 200).lines().next().unwrap_or_default()
}

/// The JSON's first `bytes`, indented, and with the escapes undone that PHP puts on slashes and on all but ASCII.
///
/// Parsing it would reorder keys and round numbers, and the page must show what the handler gets.
pub(super) fn indented(json: &Json, bytes: usize) -> String {
    let text = String::from_utf8_lossy(&json.as_bytes()[..bytes.min(json.as_bytes().len())]);
    let (mut rest, mut out, mut depth) = (&*text, String::new(), 0_usize);
    let break_line = |out: &mut String, depth: usize| out.extend(["\n", &"  ".repeat(depth.min(16))]);
    while let Some(next) = rest.chars().next() {
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let mut taken = next.len_utf8();
        match next {
            '"' => match strings.next() {
                Some(Ok(string)) => {
                    out.push_str(&serde_json::Value::from(string).to_string());
                    taken = strings.byte_offset();
                }
                _ => return out + rest,
            },
            '{' | '[' if rest[1..].starts_with(['}', ']']) => {
                taken = 2;
                out.push_str(&rest[..taken]);
            }
            '{' | '[' | ',' => {
                depth += usize::from(next != ',');
                out.push(next);
                break_line(&mut out, depth);
            }
            '}' | ']' => {
                depth = depth.saturating_sub(1);
                break_line(&mut out, depth);
                out.push(next);
            }
            ':' => out.push_str(": "),
            _ => out.push(next),
        }
        rest = &rest[taken..];
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short() {
        assert_eq!([0.0, 0.254, 7.5, 1234.4, 34_567.0].map(figure), ["0", "0.25", "7.5", "1,234", "34.6k"]);
        assert_eq!([0.0, 0.5, 1.0 / 3_600.0].map(rate), ["0/s", "30/min", "1/h"]);
        assert_eq!([0.0004, 2.5, 59.6, 200.0, 187_200.0].map(duration), ["0.4 ms", "2.5 s", "1m", "3m 20s", "2d 4h"]);
    }

    #[test]
    fn indenting_changes_no_value() {
        let json = Json::parse(br#"{"z":[1.0,{}],"a,{":"\u4e2d\/\"","n":12345678901234567890123}"#).unwrap();
        let whole =
            "{\n  \"z\": [\n    1.0,\n    {}\n  ],\n  \"a,{\": \"中/\\\"\",\n  \"n\": 12345678901234567890123\n}";
        assert_eq!(indented(&json, 100), whole);
        assert!(indented(&json, 17).ends_with("],\n  \"a,"));
    }
}

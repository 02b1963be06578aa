//! Reading JSON as PHP writes it: numbers may be strings, and "none" may be `null`, `false` or `""`.

use std::str::FromStr;

use compact_str::CompactString;
use drover_core::limits::excerpt;
use drover_core::{Invalid, parse_json};
use serde::Deserialize;
use serde_json::value::RawValue;

/// Parses an object. Left alone, serde would fill the fields from a list by position.
pub(super) fn object<'a, T: Deserialize<'a>>(entry: &'a [u8]) -> Result<T, Invalid> {
    let text = entry.strip_prefix("\u{feff}".as_bytes()).unwrap_or(entry);
    if text.trim_ascii_start().starts_with(b"{") {
        return parse_json(entry);
    }
    parse_json::<&RawValue>(entry).and(Err(Invalid::new("", "not a JSON object")))
}

/// The text of a string or a number.
pub(super) fn text(field: &str, value: Option<&RawValue>) -> Result<Option<CompactString>, Invalid> {
    let unfit = |json| Invalid::new(field, format!("{} is neither text nor a number", excerpt(json)));
    match value.map_or("null", RawValue::get) {
        "null" | "false" | r#""""# => Ok(None),
        json if json.starts_with('"') => serde_json::from_str(json).map_err(|_| unfit(json)),
        json if json.starts_with(['{', '[', 't']) => Err(unfit(json)),
        number => Ok(Some(number.into())),
    }
}

pub(super) fn required(field: &str, value: Option<&RawValue>) -> Result<CompactString, Invalid> {
    text(field, value)?.ok_or_else(|| Invalid::new(field, "is missing"))
}

/// An id, a time or a duration.
pub(super) fn parsed<T: FromStr<Err = String>>(field: &str, value: Option<&RawValue>) -> Result<Option<T>, Invalid> {
    text(field, value)?.map(|text| text.parse().map_err(|why| Invalid::new(field, why))).transpose()
}

pub(super) fn number(field: &str, value: Option<&RawValue>) -> Result<Option<f64>, Invalid> {
    let read = |text: CompactString| {
        let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| Invalid::new(field, format!("{} is not a number", excerpt(&text))))
    };
    text(field, value)?.map(read).transpose()
}

//! A payload as the form that PHP's `http_build_query` would make of it.

use std::fmt;

use drover_core::limits::BULK_BYTES;
use drover_core::{Json, Size};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

pub(super) fn encode(payload: &Json) -> Result<String, String> {
    let mut form = String::new();
    match payload.as_bytes() {
        [b'{' | b'[', ..] => add(&mut form, None, payload.decode().map_err(|error| error.to_string())?)?,
        b"null" => {}
        _ => return Err(r#"it has no fields; push an object, or set body = "json""#.into()),
    }
    Ok(form)
}

/// Appends a value under its name, which is already encoded. The payload itself has none.
fn add(form: &mut String, name: Option<&str>, value: &RawValue) -> Result<(), String> {
    let text = match value.get() {
        "null" => return Ok(()),
        "true" => "1".into(),
        "false" => "0".into(),
        json if json.starts_with('"') => serde_json::from_str(json).map_err(|error| error.to_string())?,
        json if json.starts_with(['{', '[']) => {
            return value.deserialize_any(Members { form, name }).map_err(|error| error.to_string())?;
        }
        // PHP would round a fraction to 14 digits; here none is lost.
        number => number.strip_suffix(".0").unwrap_or(number).to_uppercase(),
    };
    if !form.is_empty() {
        form.push('&');
    }
    form.extend([name.unwrap_or_default(), "=", &urlencode(&text)]);
    // Each field repeats the names above it, so a small payload can make a vast form.
    if form.len() > BULK_BYTES {
        return Err(format!(r#"its form is over {}; set body = "json""#, Size(BULK_BYTES as u64)));
    }
    Ok(())
}

fn urlencode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('*', "%2A")
}

/// Adds the members of an object or a list, in their order.
struct Members<'a> {
    form: &'a mut String,
    name: Option<&'a str>,
}

impl Members<'_> {
    fn add(&mut self, key: &str, value: &RawValue) -> Result<(), String> {
        if matches!(value.get(), "null" | "[]" | "{}") {
            return Ok(());
        }
        let key = urlencode(key);
        let name = self.name.map_or_else(|| key.clone(), |outer| format!("{outer}%5B{key}%5D"));
        add(self.form, Some(&name), value)
    }
}

impl<'de> Visitor<'de> for Members<'_> {
    type Value = Result<(), String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut added = Ok(());
        while let Some((key, value)) = members.next_entry::<String, &RawValue>()? {
            added = added.and_then(|()| self.add(&key, value));
        }
        Ok(added)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut members: A) -> Result<Self::Value, A::Error> {
        let (mut added, mut index) = (Ok(()), 0_usize);
        while let Some(value) = members.next_element::<&RawValue>()? {
            added = added.and_then(|()| self.add(&index.to_string(), value));
            index += 1;
        }
        Ok(added)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form(payload: &str) -> Result<String, String> {
        encode(&Json::parse(payload.as_bytes()).unwrap())
    }

    #[test]
    fn fields_keep_their_order_and_their_digits() {
        let payload = r#"{"z":[null,{"a b":true}],"e":[],"n":9007199254740993,"f":1.0,"t":"*&=~","":{"k":false}}"#;
        let expected = "z%5B1%5D%5Ba+b%5D=1&n=9007199254740993&f=1&t=%2A%26%3D%7E&%5Bk%5D=0";
        assert_eq!((form(payload).unwrap().as_str(), form("null").unwrap().as_str()), (expected, ""));
    }

    #[test]
    fn what_makes_no_form_is_refused() {
        assert!(form("7").unwrap_err().contains("no fields"));
        let vast = format!(r#"{{"{}":[{}0]}}"#, "k".repeat(100_000), "0,".repeat(1_000));
        assert!(form(&vast).unwrap_err().contains("its form is over"));
    }
}

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

use crate::limits::JSON_DEPTH;

/// One JSON value, exactly as it was sent but for the whitespace between its tokens.
///
/// It never holds a line break, so it can travel as a line.
#[derive(Clone, PartialEq, Eq)]
pub struct Json(Bytes);

impl Json {
    pub const NULL: Self = Self(Bytes::from_static(b"null"));

    pub fn parse(text: &[u8]) -> Result<Self, String> {
        Self::from_raw(serde_json::from_slice(text).map_err(|error| format!("is not valid JSON: {error}"))?)
    }

    pub fn from_raw(raw: &RawValue) -> Result<Self, String> {
        match raw.get() {
            "null" => Ok(Self::NULL),
            text => Self::compact(text.into()),
        }
    }

    pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Self, String> {
        Self::compact(serde_json::to_vec(value).map_err(|error| format!("cannot be written as JSON: {error}"))?)
    }

    /// A JSON string.
    pub fn text(text: &str) -> Self {
        Self(serde_json::Value::from(text).to_string().into())
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.0)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_null(&self) -> bool {
        *self == Self::NULL
    }

    /// For bytes that were a `Json` when they were sealed.
    pub(crate) fn trusted(bytes: Bytes) -> Self {
        Self(bytes)
    }

    /// Drops the whitespace between the tokens of valid JSON, in place, and checks its depth.
    fn compact(mut bytes: Vec<u8>) -> Result<Self, String> {
        let (mut read, mut kept, mut depth) = (0, 0, 0);
        while let Some(&byte) = bytes.get(read) {
            let mut end = read + 1;
            match byte {
                b' ' | b'\t' | b'\r' | b'\n' => {
                    read = end;
                    continue;
                }
                b'"' => end = string_end(&bytes, end),
                b'[' | b'{' if depth == JSON_DEPTH => {
                    return Err(format!("is nested more than {JSON_DEPTH} levels deep"));
                }
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            if kept < read {
                bytes.copy_within(read..end, kept);
            }
            kept += end - read;
            read = end;
        }
        bytes.truncate(kept);
        Ok(Self(bytes.into()))
    }
}

/// The index past the closing quote of the string whose content starts at `at`.
fn string_end(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = memchr::memchr2(b'"', b'\\', &bytes[at..]) {
        at += found + 1;
        if bytes[at - 1] == b'"' {
            break;
        }
        at += 1;
    }
    at
}

impl Default for Json {
    fn default() -> Self {
        Self::NULL
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.decode::<&RawValue>().map_err(ser::Error::custom)?.serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            let raw: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
            Self::compact(raw.into_string().into_bytes()).map_err(de::Error::custom)
        } else {
            Bytes::deserialize(deserializer).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whitespace_between_tokens_is_dropped() {
        let sent =
            "{ \"z\" : 9007199254740993 ,\r\n\t\"a\" : [ 1.0 , { } , [ ] , \"\\u0000 \\\" [ \\\\\" , \"🙂 漢\" ] }";
        let kept = r#"{"z":9007199254740993,"a":[1.0,{},[],"\u0000 \" [ \\","🙂 漢"]}"#;
        let json = Json::parse(sent.as_bytes()).unwrap();
        assert_eq!(json.to_string(), kept);
        assert_eq!(serde_json::to_string(&json).unwrap(), kept);
    }

    #[test]
    fn depth_is_limited() {
        let nested = |depth| Json::parse(format!("{}{}", "[".repeat(depth), "]".repeat(depth)).as_bytes());
        assert!(nested(128).is_ok());
        assert!(nested(129).unwrap_err().contains("128 levels"));
        assert!(nested(1_000_000).is_err());
    }
}

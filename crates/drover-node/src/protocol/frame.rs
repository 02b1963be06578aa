//! The frames that a child writes.

use std::fmt;

use drover_core::Failure;
use drover_core::limits::excerpt;
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Op {
    Ready,
    Taking,
    Done,
    Failed,
    Snooze,
    Progress,
    Log,
    Skipped,
    Reply,
    Fatal,
}

/// The fields of every frame in one struct: a tagged enum would make serde buffer each line.
#[derive(Debug, Deserialize)]
pub(crate) struct Frame<'a> {
    pub op: Op,
    #[serde(rename = "ref")]
    pub reference: Option<u64>,
    pub clock: Option<u64>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    pub note: Option<Text>,
    pub error: Option<Box<Error>>,
    pub retry_in: Option<f64>,
    pub give_up: Option<bool>,
    pub seconds: Option<f64>,
    pub percent: Option<f64>,
    pub message: Option<Text>,
    pub protocol: Option<u32>,
    pub concurrency: Option<u32>,
    pub ahead: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Error {
    message: Option<Text>,
    class: Option<Text>,
    trace: Option<Text>,
}

impl<'a> Frame<'a> {
    pub fn parse(line: &'a [u8]) -> Result<Self, String> {
        let parsed = match str::from_utf8(line) {
            Ok(text) => serde_json::from_str(text),
            Err(_) => serde_json::from_slice(line),
        };
        parsed.map_err(|error| no_frame(line, &error))
    }

    /// What can be made of the start of a line that was too long to keep. A job that is done stays done.
    pub fn salvage(start: &[u8], length: usize) -> Result<Self, String> {
        let mut heading = Heading::default();
        // It ends in an error where the line was cut.
        let _ = serde_json::Deserializer::from_slice(start).deserialize_map(&mut heading);
        let op = heading.op.ok_or_else(|| no_frame(start, &format!("it is {length} bytes long")))?;
        let text = || Some(Text(format!("{}… [cut from {length} bytes]", String::from_utf8_lossy(start))));
        Ok(Self {
            op,
            reference: heading.reference,
            note: Some(Text(format!("it is {length} bytes, far over max_payload"))),
            error: Some(Box::new(Error { message: text(), ..Error::default() })),
            message: text(),
            clock: None,
            result: None,
            retry_in: None,
            give_up: None,
            seconds: None,
            percent: None,
            protocol: None,
            concurrency: None,
            ahead: None,
        })
    }

    pub fn failure(&mut self) -> Box<Failure> {
        let Error { message, class, trace } = *self.error.take().unwrap_or_default();
        let message = message.map_or_else(|| "the worker gave no reason".to_owned(), String::from);
        Box::new(Failure { message, class: class.map(String::from), trace: trace.map(String::from) })
    }
}

fn no_frame(line: &[u8], why: &dyn fmt::Display) -> String {
    let start = String::from_utf8_lossy(&line[..line.len().min(200)]);
    format!("it wrote {} to descriptor 4, which is no frame ({why})", excerpt(&start))
}

#[derive(Default)]
struct Heading {
    op: Option<Op>,
    reference: Option<u64>,
}

impl<'de> Visitor<'de> for &mut Heading {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a frame")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key()? {
            match key {
                "op" => self.op = fields.next_value()?,
                "ref" => self.reference = fields.next_value()?,
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// A string that may hold stray bytes or half a surrogate pair, as an exception's message can.
#[derive(Debug)]
pub(crate) struct Text(String);

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.0
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Lossy;

        impl Visitor<'_> for Lossy {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Text, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned()))
            }
        }

        deserializer.deserialize_bytes(Lossy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_kept_as_written_and_unknown_fields_pass() {
        let frame =
            Frame::parse(br#"{"extra":[1],"result":{"b":1.0,"a":9007199254740993},"ref":4,"op":"done"}"#).unwrap();
        assert_eq!((frame.op, frame.reference), (Op::Done, Some(4)));
        assert_eq!(frame.result.unwrap().get(), r#"{"b":1.0,"a":9007199254740993}"#);
    }

    #[test]
    fn broken_text_in_an_error_does_not_cost_the_worker() {
        let mut frame =
            Frame::parse(b"{\"op\":\"failed\",\"ref\":1,\"error\":{\"message\":\"a\\udc80b\xff\"}}").unwrap();
        let message = frame.failure().message;
        assert_eq!(message.replace('\u{fffd}', ""), "ab");
    }

    #[test]
    fn a_cut_line_still_names_its_job() {
        let frame = Frame::salvage(br#"{"ref": 9, "op": "done", "result": ["aaaa"#, 1 << 30).unwrap();
        assert_eq!((frame.op, frame.reference), (Op::Done, Some(9)));
        assert!(Frame::salvage(b"aaaa", 1 << 30).unwrap_err().contains("no frame"));
    }
}

//! JSON Schemas for the types whose JSON is written by hand.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use crate::limits::{KEY_BYTES, NAME_BYTES};
use crate::{Counts, JobId, Json, Moment, QueueName, Rate, Retries, Size, Span, State, Time, Timeout};

/// Each type has the schema that it is written in, and after `or`, another JSON type that it is also read from.
macro_rules! schemas {
    ($($type:ident: $schema:tt $(or $also:literal)?;)+) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_generator: &mut SchemaGenerator) -> Schema {
                let _schema = json_schema!($schema);
                $(if _generator.contract().is_deserialize() {
                    return or_also(_schema, $also);
                })?
                _schema
            }
        }
    )+};
}

fn or_also(mut schema: Schema, other: &str) -> Schema {
    let types = json!([schema.get("type"), other]);
    schema.insert("type".into(), types);
    schema
}

fn each_state(value: &Value) -> Map<String, Value> {
    State::ALL.into_iter().map(|state| (state.to_string(), value.clone())).collect()
}

schemas! {
    Json: { "description": "Any JSON value." };
    JobId: { "type": "string", "minLength": 1, "maxLength": KEY_BYTES };
    QueueName: { "type": "string", "pattern": format!("^[A-Za-z0-9_.:-]{{1,{NAME_BYTES}}}$") };
    Span: { "type": "string", "description": "A duration; a number counts seconds.", "examples": ["1h 30m"] } or "number";
    Time: { "type": "string", "format": "date-time", "description": "A time; a number is Unix seconds." } or "number";
    Moment: { "type": "string", "description": "A time, or a duration that means so long ago." } or "number";
    Timeout: { "type": "string", "description": "A duration, or `none`." } or "number";
    Size: { "type": "integer", "description": "In bytes." } or "string";
    Rate: { "type": "string", "examples": ["100/m"] };
    Retries: { "anyOf": [{ "type": "integer", "minimum": 0 }, { "const": "forever" }] };
    Counts: { "type": "object", "properties": each_state(&json!({ "type": "integer" })), "required": State::ALL };
}

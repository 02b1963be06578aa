//! `GET /openapi.json`, written from the table of routes and the types that they use.

use axum::http::Method;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::access::Reader;
use crate::reply::{Answer, ok};
use crate::routes;
use crate::table::{Content, JSON, Operation};

const ABOUT: &str = "The HTTP API of a Drover node. Options may go in the query or in a JSON body. \
                     `GET /` and the pages beside it are the dashboard, which is for browsers.";

/// A type may be read more freely than it is written, so what is read has schemas of its own, with this prefix.
const INPUT: &str = "Input";

pub(crate) async fn show(_: Reader) -> Answer<Value> {
    let generator = |settings: SchemaSettings, path: String| {
        settings.with(|settings| settings.definitions_path = path.into()).into_generator()
    };
    let mut writer = Writer {
        inputs: generator(SchemaSettings::draft2020_12(), format!("/components/schemas/{INPUT}")),
        outputs: generator(SchemaSettings::draft2020_12().for_serialize(), "/components/schemas".into()),
    };
    let mut paths = json!({});
    for operation in routes::table().operations {
        paths[&operation.path][operation.method.as_str().to_lowercase()] = writer.operation(&operation);
    }
    let mut schemas = writer.outputs.take_definitions(true);
    let inputs = writer.inputs.take_definitions(true);
    schemas.extend(inputs.into_iter().map(|(name, schema)| (format!("{INPUT}{name}"), schema)));
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": "Drover", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT },
        "servers": [{ "url": "." }],
        "paths": paths,
        "components": { "schemas": schemas, "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    });
    join_prefixes(&mut document);
    ok(document)
}

/// The generator puts a slash between its path and a name.
fn join_prefixes(value: &mut Value) {
    match value {
        Value::String(text) if text.starts_with("#/") => {
            *text = text.replace(&format!("/{INPUT}/"), &format!("/{INPUT}"))
        }
        Value::Array(items) => items.iter_mut().for_each(join_prefixes),
        Value::Object(fields) => fields.values_mut().for_each(join_prefixes),
        _ => {}
    }
}

struct Writer {
    inputs: SchemaGenerator,
    outputs: SchemaGenerator,
}

impl Writer {
    fn operation(&mut self, operation: &Operation) -> Value {
        let segments = || operation.path.split('/').filter(|segment| !["", "v1"].contains(segment));
        let words = segments().flat_map(|segment| segment.split(['{', '}', '.'])).filter(|word| !word.is_empty());
        let method = operation.method.as_str().to_lowercase();
        let captures = segments().filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<_> = captures
            .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
            .collect();
        let mut described = json!({
            "operationId": words.fold(method, |id, word| format!("{id}_{word}")),
            "summary": operation.summary,
            "tags": [segments().next().filter(|_| operation.path.starts_with("/v1/")).unwrap_or("node")],
            "security": Vec::from_iter(operation.tokens.iter().map(|role| json!({ "token": [role.to_string()] }))),
            "responses": self.responses(operation),
        });
        let options = self.options(operation);
        if let Some(body) = operation.body {
            described["requestBody"] = json!({ "required": true, "content": content(body, &mut self.inputs) });
        } else if operation.method == Method::POST && !options.is_empty() {
            let schema = json!({ "type": "object", "properties": options });
            described["requestBody"] = json!({ "content": { JSON: { "schema": schema } } });
        } else {
            let query = |(name, schema)| json!({ "name": name, "in": "query", "schema": schema });
            parameters.extend(options.into_iter().map(query));
        }
        described["parameters"] = parameters.into();
        described
    }

    fn options(&mut self, operation: &Operation) -> Map<String, Value> {
        let objects = operation.options.iter().map(|describe| describe(&mut self.inputs));
        objects.filter_map(|object| object.get("properties")?.as_object().cloned()).flatten().collect()
    }

    fn responses(&mut self, operation: &Operation) -> Value {
        let mut response =
            |description, what| json!({ "description": description, "content": content(what, &mut self.outputs) });
        let mut responses = json!({
            "200": response("Done.", operation.answer),
            "default": response("Refused, or failed.", operation.refusal),
        });
        if operation.creates {
            responses["201"] = response("Something new was stored.", operation.answer);
        }
        responses
    }
}

fn content((media, describe): Content, generator: &mut SchemaGenerator) -> Value {
    json!({ media: { "schema": describe(generator) } })
}

//! `/openapi.json` against what a node really answers.

use serde_json::{Value, json};

use crate::support::{App, Store};

const CONFIG: &str = "
[queue.default]
rate = '100/s'
[pool.a]
command = ['sh', '-c', 'echo why >&2; exit 1']
[process.p]
command = 'sleep 600'
[schedule.s]
every = '1000d'
type = 'a'";

/// Whether a value has the types and fields that a schema gives it.
fn fits(value: &Value, schema: &Value, document: &Value) -> bool {
    if let Some(reference) = schema["$ref"].as_str() {
        return fits(value, document.pointer(&reference[1..]).expect(reference), document);
    }
    let list = |key: &str| schema.get(key).map(|it| it.as_array().cloned().unwrap_or_else(|| vec![it.clone()]));
    let is = |name: &Value| match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    };
    let field_fits = |(key, field): (&String, &Value)| match schema.get("properties") {
        Some(known) => known.get(key).is_some_and(|schema| fits(field, schema, document)),
        None => true,
    };
    list("type").is_none_or(|types| types.iter().any(is))
        && list("enum").or(list("const")).is_none_or(|values| values.contains(value))
        && list("anyOf").or(list("oneOf")).is_none_or(|any| any.iter().any(|one| fits(value, one, document)))
        && list("required").into_iter().flatten().all(|key| value.get(key.as_str().unwrap()).is_some())
        && value.as_object().into_iter().flatten().all(field_fits)
        && value.as_array().into_iter().flatten().all(|item| fits(item, &schema["items"], document))
}

#[test]
fn every_operation_answers_as_it_is_described() {
    let app = App::new(Store::Sqlite, CONFIG);
    let node = app.run();
    let job = json!({"type": "a", "id": "s", "max_retries": 0, "backoff": {"first": 2}, "then": [{"type": "b"}]});
    node.wait_for_state(&node.push(&job), "dead");
    node.post("/v1/batches", json!({"id": "s", "jobs": [{"type": "a", "delay": 600}]})).json();
    let document = node.get("/openapi.json").json();
    let new_job = &document["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]["schema"];
    assert!(fits(&job, new_job, &document) && !fits(&json!({"queue": "a"}), new_job, &document));

    let paths = document["paths"].as_object().unwrap();
    assert!(["/", "/healthz", "/metrics", "/v1/jobs/{id}/retry"].iter().all(|path| paths.contains_key(*path)));
    for method in ["get", "post", "delete"] {
        let operations = paths.iter().filter_map(|(path, item)| Some((path, item.get(method)?)));
        for (path, operation) in operations.filter(|(path, _)| !path.ends_with("/stop")) {
            let path = path.replace("{node}", "self").replace("{id}", "s").replace("{name}", "s");
            let is_open = node.with_token(None).send(&method.to_uppercase(), &path, "").status != 401;
            assert_eq!(is_open, operation["security"] == json!([]), "{method} {path}");

            let (answer, responses) = (node.send(&method.to_uppercase(), &path, ""), &operation["responses"]);
            assert!(method != "get" || answer.status == 200, "{path}: {answer:?}");
            let response = responses.get(answer.status.to_string()).unwrap_or(&responses["default"]);
            let schema = &response["content"][answer.header("content-type").split(';').next().unwrap()]["schema"];
            let body = serde_json::from_str(&answer.body).unwrap_or(json!(answer.body));
            assert!(!schema.is_null() && fits(&body, schema, &document), "{method} {path}: {body}");
        }
    }
}

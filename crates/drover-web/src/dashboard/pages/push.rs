//! A form for pushing a job, blank or filled in from another.

use drover_node::operator::Code;
use maud::{Markup, html};

use super::job::Which;
use super::jobs::known_types;
use crate::ApiError;
use crate::dashboard::widgets::heading;
use crate::dashboard::words::indented;
use crate::dashboard::{Shown, View, Visit};
use crate::params::Params;

/// The name, label and example of each.
const OPTIONS: [(&str, &str, &str); 7] = [
    ("delay", "Delay", "none, or such as 10m"),
    ("priority", "Priority", "1; lower runs first"),
    ("max_retries", "Most retries", "the queue's"),
    ("timeout", "Timeout", "the queue's"),
    ("id", "Id", "made for you"),
    ("unique", "Unique key", "none"),
    ("lane", "Lane", "none"),
];

pub async fn show(visit: Visit, params: Params) -> Shown {
    if !visit.is_admin {
        return Err(ApiError::new(Code::Forbidden, "Pushing a job needs the admin token."));
    }
    let which: Which = params.read()?;
    let model = if which.id.is_some() { Some(which.find(&visit).await?) } else { None };
    let queues = visit.operator.store().queues().await?;
    let payload = model.as_ref().map(|job| indented(&job.payload, usize::MAX)).unwrap_or_default();
    let body = html! {
        (heading("Push a job", &html! {}, &html! {}))
        form.card.panel #push {
            .fields {
                label { "Type" input name="type" required list="types" value=[model.as_ref().map(|job| &job.kind)]; }
                label { "Queue" input name="queue" list="queues" placeholder="default" value=(visit.param("queue")); }
            }
            (known_types(&visit, &[]))
            datalist #queues { @for queue in &queues { option value=(queue.name) {} } }
            label { "Payload, as JSON"
                textarea name="payload" rows="10" spellcheck="false" placeholder=r#"{"to": "ada@example.com"}"# { (payload) }
            }
            details { summary { "More options" } (options()) }
            p.refusal role="alert" {}
            .buttons { button.primary { "Push" } }
        }
    };
    Ok(View::new("Push a job", body).live(false))
}

fn options() -> Markup {
    html! { .fields { @for (name, label, example) in OPTIONS { label { (label) input name=(name) placeholder=(example); } } } }
}

//! One queue: its charts, its jobs by state, and its settings.

use drover_core::{Invalid, QueueName, State};
use drover_node::operator::{Cause, ChartOptions, Code, QueuePace};
use drover_node::statistics::Range;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::overview::{clears_in, concerns, holds};
use crate::ApiError;
use crate::dashboard::action::{Action, Scope};
use crate::dashboard::chart::charts;
use crate::dashboard::visit::link;
use crate::dashboard::widgets::{fact, heading, range_picker, tally};
use crate::dashboard::words::count;
use crate::dashboard::{Shown, View, Visit};
use crate::params::Params;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Options {
    name: Option<QueueName>,
    range: Range,
}

pub async fn show(visit: Visit, params: Params) -> Shown {
    let Options { name, range } = params.read()?;
    let name = name.ok_or_else(|| Invalid::new("name", "is required"))?;
    let history = visit.operator.charts(ChartOptions { range, queue: Some(name.clone()) }).await?;
    let mut overview = visit.operator.overview().await;
    overview.concerns.retain(|concern| concern.queue.as_ref() == Some(&name));
    let queue = overview.queues.iter().find(|queue| queue.report.status.name == name).ok_or_else(|| {
        ApiError::new(Code::NotFound, format!("There is no queue {name}. A queue appears with its first job."))
    })?;
    let status = &queue.report.status;
    let jobs = |state: State| link("jobs", [("queue", name.as_str()), ("state", state.as_str())]);
    let body = html! {
        (heading(name.as_str(), &holds(queue), &controls(&visit, queue)))
        @if !overview.concerns.is_empty() { section.card #concerns { (concerns(&overview.concerns)) } }
        dl.card.figures #counts {
            @for state in State::ALL { (fact(state.as_str(), &tally(status.counts[state], || jobs(state)))) }
        }
        header.subheading { h2 { "Activity" } (range_picker(&visit, range)) }
        (charts(&history, &[queue]))
        header.subheading { h2 { "Totals and settings" } }
        dl.card.facts {
            (fact("Clears in", &clears_in(queue)))
            (fact("Jobs done in all", &html! { (count(status.totals.done)) }))
            (fact("Attempts failed in all", &html! { (count(status.totals.failed)) }))
            (settings(&json!(visit.operator.store().queue_settings(&name))))
        }
    };
    Ok(View::new(name.as_str(), body))
}

fn controls(visit: &Visit, queue: &QueuePace) -> Markup {
    let name = &queue.report.status.name;
    let purge =
        Action { danger: true, scope: Scope::Sweep, ..Action::on("queues", name, "purge", "Purge", "Deleted".into()) };
    let purge =
        purge.asking(format!("Purge {name}?"), "This deletes its jobs that have yet to run, and cannot be undone.");
    html! {
        @if queue.report.reasons.iter().any(|reason| reason.code == Cause::Breaker) {
            (visit.button(&Action::on("queues", name, "resume", "Close the breaker", "Closed the breaker".into())))
        }
        (visit.button(&Action::toggle("queues", name, queue.report.status.paused)))
        (visit.button(&purge))
    }
}

/// The fields of an object that are set, spelled as in the config.
fn settings(settings: &Value) -> Markup {
    html! {
        @for (key, value) in settings.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            (fact(key, &html! { (plain(value)) }))
        }
    }
}

pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join("; "),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| format!("{key} {}", plain(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

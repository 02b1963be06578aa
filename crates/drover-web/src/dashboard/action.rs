//! Buttons. Each describes a call of the HTTP API, which `actions.js` makes.

use std::fmt::Display;

use drover_core::{Filter, JobView, State};
use drover_node::operator::Verb;
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use super::Visit;

const VERBS: [Verb; 4] = [Verb::Retry, Verb::Cancel, Verb::Move, Verb::Delete];

#[derive(Default, Serialize)]
pub(super) struct Action {
    pub label: String,
    pub path: String,
    pub body: Value,
    /// What to say when it has worked.
    pub done: String,
    /// With this, it asks first.
    pub question: Option<String>,
    pub detail: &'static str,
    pub field: Option<Field>,
    pub danger: bool,
    pub scope: Scope,
    /// The page to go to afterwards.
    pub onward: Option<String>,
}

/// What an action asks for.
#[derive(Serialize)]
pub(super) struct Field {
    /// Its key in the body. With none, it is the whole body, as JSON.
    pub name: Option<&'static str>,
    pub label: &'static str,
    /// The `type` of its input.
    pub input: &'static str,
    pub value: String,
    pub required: bool,
}

impl Field {
    pub fn new(name: &'static str, label: &'static str, input: &'static str) -> Self {
        Self { name: Some(name), label, input, value: String::new(), required: false }
    }
}

#[derive(Default, Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Scope {
    #[default]
    Once,
    /// Once for each ticked row.
    Selection,
    /// In steps, after a dry run.
    Sweep,
}

impl Action {
    /// `POST /v1/<collection>/<name>/<verb>`
    pub fn on(collection: &str, name: impl Display, verb: &str, label: &str, done: String) -> Self {
        let path = format!("v1/{collection}/{}/{verb}", utf8_percent_encode(&name.to_string(), NON_ALPHANUMERIC));
        Self { label: label.into(), path, done, ..Self::default() }
    }

    /// Pauses or resumes a queue or a schedule.
    pub fn toggle(collection: &str, name: impl Display, paused: bool) -> Self {
        let (verb, label, done) = if paused { ("resume", "Resume", "Resumed") } else { ("pause", "Pause", "Paused") };
        Self::on(collection, &name, verb, label, format!("{done} {name}"))
    }

    pub fn asking(self, question: String, detail: &'static str) -> Self {
        Self { question: Some(question), detail, ..self }
    }

    pub fn on_job(verb: Verb, job: &JobView) -> Self {
        // The id goes in the body, since a browser would take an id of `.` or `..` out of a path.
        let body = json!({ "id": job.id, "queue": job.queue });
        Self { body, ..Self::on_jobs(verb, Scope::Once, "this job") }
    }

    pub fn on_selection(verb: Verb) -> Self {
        Self::on_jobs(verb, Scope::Selection, "the selected jobs")
    }

    pub fn on_matches(verb: Verb, filter: &Filter) -> Self {
        let action = Self::on_jobs(verb, Scope::Sweep, "every job that matches");
        let spread = Field::new("spread", "Spread them over a time, such as 30m (optional)", "text");
        Self {
            label: format!("{} all", action.label),
            body: json!({ "filter": filter, "all": true }),
            field: action.field.or((verb == Verb::Retry).then_some(spread)),
            ..action
        }
    }

    fn on_jobs(verb: Verb, scope: Scope, which: &str) -> Self {
        let (label, done, detail) = match verb {
            Verb::Retry => {
                ("Retry", "Retried", "A dead or cancelled job runs again, with a fresh allowance of retries.")
            }
            Verb::Cancel => ("Cancel", "Cancelled", "A running job is asked to stop, and is killed after 5 seconds."),
            Verb::Move => ("Move", "Moved", "A job keeps its state in its new queue."),
            Verb::Delete | Verb::Purge => ("Delete", "Deleted", "This cannot be undone."),
        };
        let to = Field { required: true, ..Field::new("to", "To the queue", "text") };
        Self {
            label: label.into(),
            path: format!("v1/jobs/{}", verb.as_str()),
            done: done.into(),
            question: (verb != Verb::Retry || scope == Scope::Sweep).then(|| format!("{label} {which}?")),
            detail,
            field: (verb == Verb::Move).then_some(to),
            danger: matches!(verb, Verb::Cancel | Verb::Delete),
            scope,
            ..Self::default()
        }
    }
}

/// The verbs that can be done to a job in this state, or in some state.
pub(super) fn verbs_for(state: Option<State>) -> impl Iterator<Item = Verb> {
    VERBS.into_iter().filter(move |verb| state.is_none_or(|state| verb.applies_to(state)))
}

impl Visit {
    /// The holder of the read token sees no buttons, and the API would refuse their calls.
    pub fn button(&self, action: &Action) -> Markup {
        html! {
            @if self.is_admin {
                button.danger[action.danger] type="button" data-action=(json!(action)) { (action.label) }
            }
        }
    }
}

//! One job's whole story.

use drover_core::{Invalid, JobId, JobView, Json, QueueName, Size, State};
use drover_node::config::Role;
use drover_node::operator::{JobOptions, Verb};
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::queue::plain;
use super::timeline::timeline;
use crate::ApiError;
use crate::dashboard::action::{Action, verbs_for};
use crate::dashboard::visit::{job_link, link};
use crate::dashboard::widgets::{badge, clock, fact, heading, queue_name};
use crate::dashboard::words::indented;
use crate::dashboard::{Shown, View, Visit};
use crate::params::Params;

/// How much of a payload or result the page shows.
const SHOWN_BYTES: usize = 64 << 10;
const SHOWN_STEPS: usize = 50;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Which {
    pub id: Option<JobId>,
    pub queue: Option<QueueName>,
}

impl Which {
    pub async fn find(self, visit: &Visit) -> Result<JobView, ApiError> {
        let id = self.id.ok_or_else(|| Invalid::new("id", "is required"))?;
        Ok(visit.operator.job(&id, JobOptions { queue: self.queue, wait: None }, Role::Read).await?)
    }
}

pub async fn show(visit: Visit, params: Params) -> Shown {
    let job = params.read::<Which>()?.find(&visit).await?;
    let id = job.id.to_string();
    let raw = link(&format!("v1/jobs/{}", utf8_percent_encode(&id, NON_ALPHANUMERIC)), [("queue", &job.queue)]);
    let body = html! {
        (heading(&job.kind, &badge(job.state), &controls(&visit, &job)))
        .columns {
            .stack {
                @if let Some(progress) = job.progress.as_ref().filter(|_| job.state != State::Done) {
                    (panel("Progress", &html! {
                        progress max="100" value=(progress.percent) aria-label="Progress" {}
                        p { strong { (progress.percent) "% " } (progress.message.as_deref().unwrap_or_default()) }
                    }))
                }
                (panel("Timeline", &timeline(&job, visit.now)))
                (panel("Payload", &value(&job.payload, &raw)))
                @if let Some(note) = &job.note {
                    (panel("Result", &html! { p { (note) } }))
                } @else if job.state == State::Done {
                    (panel("Result", &value(&job.result, &raw)))
                }
                @if !job.log.is_empty() {
                    (panel("Log", &html! { ol.log tabindex="0" { @for line in &job.log { li { (clock(line.at)) span { (line.message) } } } } }))
                }
            }
            aside.stack {
                (panel("Details", &html! { (details(&job)) a href=(raw) { "The job as JSON" } }))
                @if job.after.is_some() || job.then.iter().flatten().next().is_some() { (panel("Chain", &chain(&job))) }
            }
        }
    };
    Ok(View::new(format!("{} ({})", job.kind, job.state), body))
}

fn panel(title: &str, content: &Markup) -> Markup {
    html! { section.card.panel id=(title.to_lowercase()) { h2 { (title) } (content) } }
}

fn controls(visit: &Visit, job: &JobView) -> Markup {
    let onward = |verb| match verb {
        Verb::Delete => Some(link("jobs", [("queue", job.queue.as_str()), ("state", job.state.as_str())])),
        // The script puts the new queue in.
        Verb::Move => Some(job_link(&job.id, &job.queue)),
        _ => None,
    };
    html! {
        @if visit.is_admin {
            a.button href=(link("push", [("id", job.id.to_string()), ("queue", job.queue.to_string())])) { "Push a copy" }
        }
        @for verb in verbs_for(Some(job.state)) {
            (visit.button(&Action { onward: onward(verb), ..Action::on_job(verb, job) }))
        }
    }
}

fn value(json: &Json, raw: &str) -> Markup {
    let size = json.as_bytes().len();
    html! {
        pre tabindex="0" { (indented(json, SHOWN_BYTES)) }
        @if size > SHOWN_BYTES {
            p.hint { "This is the start of " (Size(size as u64)) ". " a href=(raw) { "See all of it" } }
        }
    }
}

fn details(job: &JobView) -> Markup {
    let settings = [
        ("Priority", json!(job.priority)),
        ("Attempts", json!(job.attempts)),
        ("Most retries", json!(job.max_retries)),
        ("Backoff", json!(job.backoff)),
        ("Timeout", json!(job.timeout)),
        ("Unique key", json!(job.unique)),
        ("Lane", json!(job.lane)),
    ];
    html! {
        dl.facts {
            (fact("Id", &html! { span.code { (job.id) } }))
            (fact("Queue", &queue_name(&job.queue)))
            @if let Some(batch) = &job.batch {
                (fact("Batch", &html! { a.code href=(link("batch", [("id", batch)])) { (batch) } }))
            }
            @for (name, value) in settings.iter().filter(|(_, value)| !value.is_null()) {
                (fact(name, &html! { (plain(value)) }))
            }
        }
    }
}

/// A step exists only once the one before it is done.
fn chain(job: &JobView) -> Markup {
    let steps = job.then.as_deref().unwrap_or_default();
    html! {
        ol.timeline {
            @if let Some(before) = &job.after {
                li data-state="done" { a href=(link("job", [("id", before)])) { "The step before" } }
            }
            li data-state=(job.state) { strong { (job.kind) } " " small { "this job" } }
            @for (index, step) in steps.iter().enumerate().take(SHOWN_STEPS) {
                li {
                    @match step.id.as_ref().filter(|_| index == 0 && job.state == State::Done) {
                        Some(id) => a href=(job_link(id, &step.destination())) { (step.kind) },
                        None => (step.kind),
                    }
                    " " small { "in " (step.destination()) }
                }
            }
            @if steps.len() > SHOWN_STEPS { li { (steps.len() - SHOWN_STEPS) " more" } }
        }
    }
}

//! Finding jobs, and acting on some or all of what was found.

use std::collections::BTreeSet;

use drover::{JobPage, QueueStatus};
use drover_core::{Filter, JobView, State};
use drover_node::config::Role;
use drover_node::operator::{JobOptions, ListOptions};
use maud::{Markup, html};
use serde_json::json;

use crate::dashboard::action::{Action, verbs_for};
use crate::dashboard::visit::job_link;
use crate::dashboard::widgets::{badge, empty, heading, when};
use crate::dashboard::words::{figure, glimpse, indented};
use crate::dashboard::{Shown, View, Visit};
use crate::params::Params;

const PERIODS: [(&str, &str); 5] =
    [("", "Any time"), ("15m", "Last 15 minutes"), ("1h", "Last hour"), ("1d", "Last day"), ("7d", "Last week")];

pub async fn show(visit: Visit, params: Params) -> Shown {
    let (filter, options) = params.read_filtered::<ListOptions>()?;
    let (limit, is_first) = (options.limit as usize, options.cursor.is_none());
    let queues = visit.operator.store().queues().await?;
    // One step of a search costs the same however many jobs there are. The script asks for the next.
    let mut page = visit.operator.jobs(&filter, ListOptions { step: true, ..options }).await?;
    let is_searching = page.cursor.is_some() && page.jobs.len() < limit && !filter.is_by_place_alone();
    if let Some(job) = by_id(&visit, &filter).await.filter(|_| is_first) {
        page.jobs.retain(|found| (&found.id, &found.queue) != (&job.id, &job.queue));
        page.jobs.insert(0, job);
    }
    let push = html! { @if visit.is_admin { a.button.primary href="push" { "Push a job" } } };
    let body = html! {
        (heading("Jobs", &html! {}, &push))
        (tabs(&visit, &filter, &queues))
        (filters(&visit, &queues, &page.jobs))
        section.card.listing #listing {
            @if visit.is_admin { (toolbar(&visit, &filter)) }
            (rows(&visit, &page.jobs))
            (pager(&visit, &filter, &page, is_searching.then_some(limit)))
        }
    };
    Ok(View::new("Jobs", body).live(!is_searching))
}

/// A whole id is found at once, wherever a search would have come to it.
async fn by_id(visit: &Visit, filter: &Filter) -> Option<JobView> {
    let (id, options) = (filter.search.as_ref()?.parse().ok()?, JobOptions { queue: filter.queue.clone(), wait: None });
    visit.operator.job(&id, options, Role::Read).await.ok().filter(|job| filter.matches(job, visit.now))
}

pub(super) fn jobs_in(queues: &[QueueStatus], filter: &Filter, state: State) -> u64 {
    let chosen = queues.iter().filter(|queue| filter.queue.as_ref().is_none_or(|name| *name == queue.name));
    chosen.map(|queue| queue.counts[state]).sum()
}

pub(super) fn tab(visit: &Visit, state: Option<State>, jobs: Option<u64>) -> Markup {
    let name = state.map_or("", State::as_str);
    html! {
        a href=(visit.with("state", name)) aria-current=[(visit.param("state") == name).then_some("true")] {
            (state.map_or("all", State::as_str))
            @if let Some(jobs) = jobs { span { (figure(jobs as f64)) } }
        }
    }
}

/// Counts are known by queue and state alone.
fn tabs(visit: &Visit, filter: &Filter, queues: &[QueueStatus]) -> Markup {
    let count = |state| filter.is_by_place_alone().then(|| jobs_in(queues, filter, state));
    html! {
        nav.tabs aria-label="States" {
            (tab(visit, None, State::ALL.into_iter().map(count).sum()))
            @for state in State::ALL { (tab(visit, Some(state), count(state))) }
        }
    }
}

/// The address may have a value that is not among the `choices`.
fn choice<'a>(visit: &'a Visit, name: &str, label: &str, mut choices: Vec<(&'a str, &'a str)>) -> Markup {
    let chosen = visit.param(name);
    if choices.iter().all(|(value, _)| *value != chosen) {
        choices.push((chosen, chosen));
    }
    html! {
        select name=(name) aria-label=(label) {
            @for (value, text) in choices { option value=(value) selected[value == chosen] { (text) } }
        }
    }
}

/// The choices of queue and period, and the filters that have no control of their own.
pub(super) fn common_filters(visit: &Visit, queues: &[QueueStatus]) -> Markup {
    let names = queues.iter().map(|queue| (queue.name.as_str(), queue.name.as_str()));
    html! {
        (choice(visit, "queue", "Queue", [("", "All queues")].into_iter().chain(names).collect()))
        (choice(visit, "since", "Period", PERIODS.into()))
        @for name in ["state", "batch", "until"].into_iter().filter(|name| !visit.param(name).is_empty()) {
            input type="hidden" name=(name) value=(visit.param(name));
            @if name != "state" { a.button href=(visit.with(name, "")) title="Remove this filter" { (name) " " (visit.param(name)) " ×" } }
        }
        button { "Filter" }
    }
}

/// The types that a text field offers.
pub(super) fn known_types(visit: &Visit, jobs: &[JobView]) -> Markup {
    let run = visit.operator.lifetime().types.0;
    let types: BTreeSet<_> = run.keys().chain(jobs.iter().map(|job| &job.kind)).collect();
    html! { datalist #types { @for kind in types { option value=(kind) {} } } }
}

fn filters(visit: &Visit, queues: &[QueueStatus], jobs: &[JobView]) -> Markup {
    let text = |name: &str, label: &str| {
        let list = (name == "type").then_some("types");
        html! { input type="search" id=(name) name=(name) value=(visit.param(name)) placeholder=(label) aria-label=(label) list=[list]; }
    };
    html! {
        form.filters action="jobs" role="search" {
            (text("search", "Search payloads and ids")) (text("type", "Type")) (text("error", "Error"))
            (known_types(visit, jobs))
            (common_filters(visit, queues))
        }
    }
}

fn toolbar(visit: &Visit, filter: &Filter) -> Markup {
    html! {
        .toolbar {
            .for-selection {
                strong #selected {}
                @for verb in verbs_for(filter.state) { (visit.button(&Action::on_selection(verb))) }
            }
            .for-matches {
                span { "Select jobs, or act on every match" }
                @for verb in verbs_for(filter.state) { (visit.button(&Action::on_matches(verb, filter))) }
            }
        }
    }
}

fn rows(visit: &Visit, jobs: &[JobView]) -> Markup {
    html! {
        .scroller { table {
            thead { tr {
                @if visit.is_admin { th.tick { input #select-all type="checkbox" aria-label="Select every job shown"; } }
                th { "Job" } th.wide { "Queue" } th { "State" } th.number.wide { "Attempts" } th.number.wide { "When" }
            } }
            tbody #rows { @for job in jobs { (row(visit, job)) } }
        } }
    }
}

fn row(visit: &Visit, job: &JobView) -> Markup {
    let address = job_link(&job.id, &job.queue);
    let due = job.run_at.filter(|_| matches!(job.state, State::Scheduled | State::Retrying));
    let started = job.started_at.filter(|_| job.state == State::Running);
    html! {
        tr id=(address) {
            @if visit.is_admin {
                td.tick { input type="checkbox" name="job" value=(json!({ "id": job.id, "queue": job.queue })) aria-label={ "Select " (job.id) }; }
            }
            td.subject {
                p { a href=(address) { (job.kind) } " " small.code { (job.id) } }
                @if let Some(error) = &job.error {
                    p.alarming { (glimpse(&error.message)) }
                } @else if !job.payload.is_null() {
                    p.code { (indented(&job.payload, 200)) }
                }
            }
            td.wide { a.plain href=(visit.with("queue", job.queue.as_str())) { (job.queue) } }
            td {
                (badge(job.state))
                @if let Some(progress) = job.progress.as_ref().filter(|_| started.is_some()) { small { " " (progress.percent) "%" } }
            }
            td.number.wide { (job.attempts) }
            td.number.wide { (when(job.finished_at.or(due).or(started).unwrap_or(job.created_at), visit.now)) }
        }
    }
}

/// `wanted` is how many rows a search that is not over should go on for.
fn pager(visit: &Visit, filter: &Filter, page: &JobPage, wanted: Option<usize>) -> Markup {
    html! {
        footer #pager {
            @if let Some(cursor) = &page.cursor {
                a.button href=(visit.with("cursor", cursor)) data-search-for=[wanted] {
                    @if wanted.is_some() { "Search further" } @else { "Next page" }
                }
            } @else if page.jobs.is_empty() && *filter == Filter::default() {
                (empty("No jobs yet", &html! { "Jobs show here from their push until a day after they are done." }))
            } @else if page.jobs.is_empty() {
                (empty("No jobs match", &html! { a href="jobs" { "Clear the filters" } }))
            }
        }
    }
}

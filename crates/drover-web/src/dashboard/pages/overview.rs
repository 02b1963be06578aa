//! The first page: whether work is keeping up.

use drover_core::State;
use drover_node::operator::{Cause, ChartOptions, Concern, Overview, QueuePace, Severity, Topic, TypeOptions};
use maud::{Markup, html};

use crate::dashboard::action::Action;
use crate::dashboard::chart::charts;
use crate::dashboard::visit::{link, queue_link};
use crate::dashboard::widgets::{badge, empty, or_dash, queue_name, range_picker, table, tally};
use crate::dashboard::words::{counted, duration, percent, rate};
use crate::dashboard::{Shown, View, Visit};
use crate::params::Params;

/// Any more are folded away.
const CONCERNS_IN_SIGHT: usize = 5;

const COLUMNS: [&str; 10] = [
    "Queue",
    "Backlog|number",
    "Wait|number",
    "Clears in|number",
    "Rate|number wide",
    "Failing|number wide",
    "Running|number wide",
    "Later|number wide",
    "Dead|number wide",
    "|wide",
];

pub async fn show(visit: Visit, params: Params) -> Shown {
    let TypeOptions { range } = params.read()?;
    let overview = visit.operator.overview().await;
    let history = visit.operator.charts(ChartOptions { range, queue: None }).await;
    let queues: Vec<_> = overview.queues.iter().collect();
    let (severity, headline) = verdict(&overview.concerns);
    let body = html! {
        section.card.verdict #verdict data-severity=(severity) {
            header { h1 { (headline) } p { (summary(&overview)) } }
            (concerns(&overview.concerns))
        }
        @if let Ok(history) = history {
            header.subheading { h2 { "Activity" } (range_picker(&visit, range)) }
            (charts(&history, &queues))
            header.subheading { h2 { "Queues" } }
            section.card #queues {
                @if queues.is_empty() {
                    (empty("No queues yet", &html! {
                        "A queue appears with its first job. Try " code { "drover push hello" } ", or "
                        a href="push" { "push one from here" } "."
                    }))
                } @else {
                    (table(&COLUMNS, &html! { @for queue in &queues { (row(&visit, queue)) } }))
                }
            }
        }
    };
    Ok(View::new(headline, body))
}

fn verdict(concerns: &[Concern]) -> (&'static str, &'static str) {
    let Some(gravest) = concerns.first() else { return ("clear", "All clear") };
    let headline = match gravest.code {
        Topic::Store => "The store is in trouble",
        Topic::Stalled => "Work is not moving",
        Topic::Node => "A node needs attention",
        Topic::Behind => "Work is falling behind",
        Topic::Failing => "Jobs are failing",
        Topic::Paused => "Work is paused",
        Topic::Dead => "Keeping up, but some jobs are dead",
    };
    (severity_of(gravest), headline)
}

fn severity_of(concern: &Concern) -> &'static str {
    if concern.severity == Severity::Problem { "problem" } else { "warning" }
}

fn summary(Overview { queues, nodes, concerns }: &Overview) -> String {
    if concerns.first().is_some_and(|concern| concern.code == Topic::Store) {
        return "Work goes on by itself once the store is back.".into();
    }
    let running = counted(queues.iter().map(|queue| queue.report.status.counts[State::Running]).sum(), "job");
    let done = counted(queues.iter().map(|queue| queue.last_minute.done).sum(), "job");
    format!("{running} running on {}; {done} done in the last minute.", counted(*nodes as u64, "node"))
}

pub(super) fn concerns(all: &[Concern]) -> Markup {
    let (first, rest) = all.split_at(all.len().min(CONCERNS_IN_SIGHT));
    html! {
        @if !first.is_empty() { ul.concerns { @for one in first { (concern(one)) } } }
        @if !rest.is_empty() {
            details { summary { (rest.len()) " more" } ul.concerns { @for one in rest { (concern(one)) } } }
        }
    }
}

fn concern(concern: &Concern) -> Markup {
    let failures = |queue, state| link("failures", [("queue", queue), ("state", state)]);
    let onward = match (concern.code, &concern.queue) {
        (Topic::Store, _) => ("See the log", "logs".into()),
        (Topic::Dead, Some(queue)) => ("See why", failures(queue.as_str(), "dead")),
        (Topic::Failing, Some(queue)) => ("See why", failures(queue.as_str(), "")),
        (_, Some(queue)) => ("See the queue", queue_link(queue)),
        (_, None) => ("See the nodes", "nodes".into()),
    };
    html! {
        li data-severity=(severity_of(concern)) {
            // Messages set commands and settings between backticks.
            span { @for (index, part) in concern.message.split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            } }
            a href=(onward.1) { (onward.0) }
        }
    }
}

/// Why it is not moving, in a word or two each.
pub(super) fn holds(queue: &QueuePace) -> Markup {
    let word = |cause| match cause {
        Cause::Paused => "paused",
        Cause::Rate => "rate limit",
        Cause::Concurrency => "concurrency limit",
        Cause::Breaker => "breaker open",
        Cause::Unserved => "unserved",
        Cause::CannotBoot => "cannot boot",
    };
    html! { @for reason in &queue.report.reasons { " " (badge(word(reason.code))) } }
}

pub(super) fn clears_in(queue: &QueuePace) -> Markup {
    match queue.clears_in {
        Some(seconds) => or_dash((seconds > 0.0).then(|| duration(seconds.ceil()))),
        None => html! { span.alarming { "not moving" } },
    }
}

fn row(visit: &Visit, queue: &QueuePace) -> Markup {
    let (status, recent) = (&queue.report.status, queue.last_minute);
    let (name, counts) = (&status.name, status.counts);
    let jobs = |state: State| link("jobs", [("queue", name.as_str()), ("state", state.as_str())]);
    let first_of = |states: [State; 2]| jobs(if counts[states[0]] > 0 { states[0] } else { states[1] });
    let later = counts[State::Retrying] + counts[State::Scheduled];
    html! {
        tr id={ "queue-" (name) } {
            th scope="row" { (queue_name(name)) (holds(queue)) }
            td.number { (tally(queue.backlog, || first_of([State::Ready, State::Blocked]))) }
            td.number { (or_dash((status.wait > 0.0).then(|| duration(status.wait)))) }
            td.number { (clears_in(queue)) }
            td.number.wide { (or_dash((recent.done > 0).then(|| rate(recent.done as f64 / 60.0)))) }
            td.number.wide { (or_dash((recent.failed > 0).then(|| percent(recent.failure_rate())))) }
            td.number.wide { (tally(counts[State::Running], || jobs(State::Running))) }
            td.number.wide { (tally(later, || first_of([State::Retrying, State::Scheduled]))) }
            td.number.wide.alarming { (tally(counts[State::Dead], || jobs(State::Dead))) }
            td.actions.wide { (visit.button(&Action::toggle("queues", name, status.paused))) }
        }
    }
}

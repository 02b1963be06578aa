//! What has happened to a job, and what it is waiting for.

use drover_core::{Attempt, Ending, Failure, JobView, State, Time};
use maud::{Markup, html};

use crate::dashboard::widgets::{clock, when};
use crate::dashboard::words::span;

pub(super) fn timeline(job: &JobView, now: Time) -> Markup {
    html! {
        ol.timeline {
            li { header { strong { "Pushed" } small { (when(job.created_at, now)) } (clock(job.created_at)) } }
            @for (index, run) in job.history.iter().enumerate() {
                @if index == 1 && run.attempt > job.history[0].attempt + 1 {
                    li { small { "The attempts between the first and the last 20 are not kept." } }
                }
                (attempt(run, index + 1 == job.history.len()))
            }
            (present(job, now))
        }
    }
}

fn attempt(run: &Attempt, is_last: bool) -> Markup {
    let (state, how) = match run.outcome {
        Ending::Done => ("done", "succeeded"),
        Ending::Failed => ("dead", "failed"),
        Ending::Interrupted => ("retrying", "was interrupted"),
        Ending::Cancelled => ("cancelled", "was cancelled"),
    };
    let took = run.finished_at.since(run.started_at);
    html! {
        li id={ "run-" (run.started_at.0) "-" (run.attempt) } data-state=(state) {
            header {
                strong { "Attempt " (run.attempt) " " (how) }
                small {
                    "after " @if took.is_zero() { "less than 1 ms" } @else { (span(took)) }
                    @if let Some(node) = &run.node { " on " (node) }
                }
                (clock(run.started_at))
            }
            @if let Some(error) = &run.error { (failure(error, is_last)) }
        }
    }
}

fn failure(error: &Failure, is_open: bool) -> Markup {
    html! {
        .failure {
            p { @if let Some(class) = &error.class { strong { (class) } " " } (error.message) }
            @if let Some(trace) = &error.trace { details open[is_open] { summary { "Trace" } pre tabindex="0" { (trace) } } }
        }
    }
}

fn present(job: &JobView, now: Time) -> Markup {
    let (what, time) = match job.state {
        State::Ready => ("Waiting for a worker", None),
        State::Blocked => ("Waiting for its turn in its lane", None),
        State::Scheduled => ("Due", job.run_at),
        State::Retrying => ("Next attempt", job.run_at),
        State::Running => ("Running; it started", job.started_at),
        State::Done => ("Done", job.finished_at),
        State::Dead => ("Dead; it stays until it is retried or deleted", job.finished_at),
        State::Cancelled => ("Cancelled", job.finished_at),
    };
    html! {
        li #present data-state=(job.state) {
            header { strong { (what) } @if let Some(time) = time { small { (when(time, now)) } (clock(time)) } }
        }
    }
}

//! Schedules, with their last and next runs.

use drover_node::operator::{LastRun, ScheduleOptions, ScheduleView};
use maud::{Markup, html};

use crate::dashboard::action::Action;
use crate::dashboard::visit::job_link;
use crate::dashboard::widgets::{badge, empty, heading, queue_name, table, when};
use crate::dashboard::words::{duration, glimpse};
use crate::dashboard::{Shown, View, Visit};
use crate::params::Params;

const COLUMNS: [&str; 6] = ["Schedule", "When|wide", "Queue|wide", "Last run", "Next run|number", ""];

pub async fn show(visit: Visit, _: Params) -> Shown {
    let list = visit.operator.schedules(ScheduleOptions { next: Some(1), from: None }).await?;
    let body = html! {
        (heading("Schedules", &html! {}, &html! {}))
        @if let Some(error) = &list.store_error { .failure #trouble { p { "Last runs and pauses are unknown: " (error) } } }
        section.card {
            @if list.schedules.is_empty() {
                (empty("No schedules", &html! {
                    "Add a " code { "[schedule]" } " to the config, or bring yours over with "
                    code { "drover import crontab" } "."
                }))
            } @else {
                (table(&COLUMNS, &html! { @for schedule in &list.schedules { (row(&visit, schedule)) } }))
            }
        }
    };
    Ok(View::new("Schedules", body))
}

fn row(visit: &Visit, schedule: &ScheduleView) -> Markup {
    let name = &schedule.name;
    html! {
        tr id={ "schedule-" (name) } {
            th scope="row" { (name) br; small { (schedule.kind.as_deref().unwrap_or("a command")) } }
            td.subject.wide {
                p title=(schedule.description) { (schedule.description) }
                p.code { (schedule.rule) " · " (schedule.timezone) }
            }
            td.wide { (queue_name(&schedule.queue)) }
            td { @match &schedule.last { Some(last) => (last_run(visit, last)), None => span.faint { "never" } } }
            td.number {
                @if schedule.paused { (badge("paused")) } @else if let Some(next) = schedule.next.first() { (when(*next, visit.now)) }
            }
            td.actions {
                (visit.button(&Action::on("schedules", name, "run", "Run now", format!("Started {name}"))))
                (visit.button(&Action::toggle("schedules", name, schedule.paused)))
            }
        }
    }
}

fn last_run(visit: &Visit, last: &LastRun) -> Markup {
    html! {
        @if let Some(state) = last.state {
            (badge(state)) " " a href=(job_link(&last.id, &last.queue)) { (when(last.at, visit.now)) }
        } @else {
            (when(last.at, visit.now))
        }
        @if let Some(seconds) = last.duration { small.wide { " took " (duration(seconds)) } }
        @if let Some(error) = &last.error { p.alarming.aside { (glimpse(error)) } }
    }
}

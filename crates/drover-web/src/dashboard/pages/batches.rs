//! Batches and how far they have come.

use drover::BatchView;
use drover_core::Invalid;
use drover_node::operator::ListOptions;
use maud::{Markup, html};

use super::job::Which;
use crate::dashboard::action::Action;
use crate::dashboard::chart::bar;
use crate::dashboard::visit::link;
use crate::dashboard::widgets::{badge, empty, fact, heading, table, tally, when};
use crate::dashboard::words::count;
use crate::dashboard::{Shown, View, Visit};
use crate::params::Params;

const COLUMNS: [&str; 8] = [
    "Batch",
    "State",
    "Progress|wide",
    "Pending|number wide",
    "Done|number",
    "Dead|number wide",
    "Pushed|number wide",
    "",
];

pub async fn list(visit: Visit, _: Params) -> Shown {
    let batches = visit.operator.store().batches(ListOptions::default().limit as usize).await?;
    let body = html! {
        (heading("Batches", &html! {}, &html! {}))
        section.card {
            @if batches.is_empty() {
                (empty("No batches", &html! {
                    "A batch is jobs that are counted together, with a job to follow them. Push one with "
                    code { "POST /v1/batches" } "."
                }))
            } @else {
                (table(&COLUMNS, &html! { @for batch in &batches { (row(&visit, batch)) } }))
            }
        }
    };
    Ok(View::new("Batches", body))
}

pub async fn show(visit: Visit, params: Params) -> Shown {
    let id = params.read::<Which>()?.id.ok_or_else(|| Invalid::new("id", "is required"))?;
    let batch = visit.operator.store().batch(&id).await?;
    let body = html! {
        (heading(&format!("Batch {id}"), &state(&batch), &cancel(&visit, &batch)))
        section.card.panel { (progress(&batch)) }
        dl.card.figures {
            (fact("jobs", &members(&batch, batch.total, "")))
            (fact("pending", &html! { (count(batch.pending)) }))
            @for (state, jobs) in [("done", batch.done), ("dead", batch.dead), ("cancelled", batch.cancelled)] {
                (fact(state, &members(&batch, jobs, state)))
            }
            (fact("pushed", &when(batch.created_at, visit.now)))
            @if let Some(time) = batch.finished_at { (fact("finished", &when(time, visit.now))) }
        }
    };
    Ok(View::new("Batch", body))
}

fn row(visit: &Visit, batch: &BatchView) -> Markup {
    let address = link("batch", [("id", &batch.id)]);
    html! {
        tr id=(address) {
            th.subject scope="row" { p { a href=(address) { (batch.id) } } }
            td { (state(batch)) }
            td.wide { (progress(batch)) }
            td.number.wide { (count(batch.pending)) }
            td.number { (members(batch, batch.done, "done")) span.faint { " / " (count(batch.total)) } }
            td.number.wide.alarming { (members(batch, batch.dead, "dead")) }
            td.number.wide { (when(batch.created_at, visit.now)) }
            td.actions { (cancel(visit, batch)) }
        }
    }
}

fn members(batch: &BatchView, jobs: u64, state: &str) -> Markup {
    tally(jobs, || link("jobs", [("batch", batch.id.to_string().as_str()), ("state", state)]))
}

fn state(batch: &BatchView) -> Markup {
    badge(match batch {
        BatchView { finished_at: None, .. } => "running",
        BatchView { dead: 1.., .. } => "failed",
        BatchView { cancelled: 1.., .. } => "cancelled",
        _ => "done",
    })
}

fn progress(batch: &BatchView) -> Markup {
    let share = |jobs: u64| jobs as f64 / batch.total.max(1) as f64;
    bar(&[("done", share(batch.done)), ("dead", share(batch.dead)), ("cancelled", share(batch.cancelled))])
}

fn cancel(visit: &Visit, batch: &BatchView) -> Markup {
    let action = Action::on("batches", &batch.id, "cancel", "Cancel", "Cancelled the batch".into());
    let action = action.asking("Cancel this batch?".into(), "Its jobs that have not ended are cancelled.");
    html! { @if batch.finished_at.is_none() { (visit.button(&Action { danger: true, ..action })) } }
}

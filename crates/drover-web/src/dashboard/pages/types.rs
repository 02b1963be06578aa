//! Rates and run times for each job type.

use drover::Groups;
use drover_node::operator::{TypeOptions, TypeReport};
use drover_node::statistics::Range;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::dashboard::chart::{bar, curve};
use crate::dashboard::visit::link;
use crate::dashboard::widgets::{empty, heading, or_dash, range_picker};
use crate::dashboard::words::{count, duration, percent, rate};
use crate::dashboard::{Shown, View, Visit};
use crate::params::Params;

/// From this share of failures, a type's rate is set in red.
const ALARMING: f64 = 0.05;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Options {
    range: Range,
    sort: String,
}

struct Column {
    key: &'static str,
    title: &'static str,
    is_wide: bool,
    of: fn(&TypeReport) -> f64,
    say: fn(f64) -> String,
}

const COLUMNS: [Column; 8] = [
    Column { key: "done", title: "Done", is_wide: true, of: |it| it.done as f64, say: |jobs| count(jobs as u64) },
    Column { key: "rate", title: "Rate", is_wide: false, of: |it| it.rate, say: rate },
    Column { key: "failing", title: "Failing", is_wide: false, of: |it| it.failure_rate, say: percent },
    Column { key: "p50", title: "Median", is_wide: true, of: |it| it.p50, say: duration },
    Column { key: "p95", title: "95%", is_wide: false, of: |it| it.p95, say: duration },
    Column { key: "p99", title: "99%", is_wide: true, of: |it| it.p99, say: duration },
    Column { key: "max", title: "Longest", is_wide: true, of: |it| it.max, say: duration },
    Column { key: "", title: "Total time", is_wide: true, of: |it| it.time, say: duration },
];

pub async fn show(visit: Visit, params: Params) -> Shown {
    let Options { range, sort } = params.read()?;
    let mut types = visit.operator.types(TypeOptions { range }).await?.types;
    if let Some(column) = COLUMNS.iter().find(|column| column.key == sort) {
        types.sort_by(|a, b| (column.of)(b).total_cmp(&(column.of)(a)));
    }
    let all_time = types.iter().map(|kind| kind.time).sum::<f64>().max(f64::MIN_POSITIVE);
    let body = html! {
        (heading("Job types", &html! {}, &range_picker(&visit, range)))
        section.card {
            @if types.is_empty() {
                (empty("Nothing has run in this period", &html! { "A type shows here a few seconds after a node has run a job of it." }))
            } @else {
                .scroller { table {
                    thead { tr {
                        th { "Type" } th.wide { "Runs" }
                        @for column in &COLUMNS {
                            th.number.wide[column.is_wide] aria-sort=[(column.key == sort).then_some("descending")] {
                                a.plain href=(visit.with("sort", column.key)) { (column.title) }
                            }
                        }
                        th.wide { "Share of time" }
                    } }
                    tbody { @for kind in &types { (row(kind, all_time)) } }
                } }
            }
        }
    };
    Ok(View::new("Job types", body))
}

fn row(report: &TypeReport, all_time: f64) -> Markup {
    let trend: Vec<_> = report.trend.iter().map(|runs| *runs as f64).collect();
    let kind = if report.kind == Groups::OTHERS { "" } else { &report.kind };
    html! {
        tr id=(link("type", [("name", &report.kind)])) {
            th.subject scope="row" { p { a href=(link("jobs", [("type", kind)])) { (report.kind) } } }
            td.wide.spark { (curve(&trend, trend.iter().copied().fold(1.0, f64::max))) }
            @for column in &COLUMNS {
                @let value = (column.of)(report);
                td.number.wide[column.is_wide].alarming[column.key == "failing" && value >= ALARMING] {
                    (or_dash((value > 0.0).then(|| (column.say)(value))))
                }
            }
            td.wide { (bar(&[("running", report.time / all_time)])) }
        }
    }
}

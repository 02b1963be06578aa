//! Charts, as SVG that stretches to its box.

use drover::Totals;
use drover_node::operator::{Charts, Point, QueuePace};
use maud::{Markup, html};
use serde_json::json;

use super::words::{count, duration, figure, percent, rate, span};

/// The axis of a time ends at one of these, in seconds, or at a round number of days.
const ROUND_TIMES: [f64; 12] =
    [1.0, 2.0, 10.0, 30.0, 60.0, 120.0, 600.0, 1_800.0, 3_600.0, 7_200.0, 21_600.0, 43_200.0];

struct Measure {
    name: &'static str,
    title: &'static str,
    of: fn(&Point) -> f64,
    say: fn(f64) -> String,
    /// The top of the axis for a highest value.
    top: fn(f64) -> f64,
}

const MEASURES: [Measure; 4] = [
    Measure {
        name: "throughput",
        title: "Throughput",
        of: |point| point.done as f64 / point.seconds,
        say: rate,
        top: |most| if most > 0.0 && most < 0.5 { round_up(most * 60.0) / 60.0 } else { round_up(most.max(2.0)) },
    },
    Measure {
        name: "failures",
        title: "Failure rate",
        of: |point| Totals { done: point.done, failed: point.failed }.failure_rate(),
        say: percent,
        top: |most| round_up(most.max(0.1)),
    },
    Measure {
        name: "backlog",
        title: "Backlog",
        of: |point| point.backlog as f64,
        say: |jobs| if jobs < 1e5 { count(jobs as u64) } else { figure(jobs) },
        top: |most| round_up(most.max(10.0)),
    },
    Measure {
        name: "wait",
        title: "Longest wait",
        of: |point| point.wait,
        say: duration,
        top: |most| ROUND_TIMES.into_iter().find(|top| *top >= most).unwrap_or(round_up(most / 86_400.0) * 86_400.0),
    },
];

fn round_up(value: f64) -> f64 {
    let decade = 10_f64.powf(value.log10().floor());
    [1.0, 2.0, 4.0, 6.0, 8.0].map(|step| step * decade).into_iter().find(|top| *top >= value).unwrap_or(10.0 * decade)
}

/// Each is headed by how these `queues` are doing now.
pub(super) fn charts(charts: &Charts, queues: &[&QueuePace]) -> Markup {
    let present = Point {
        at: drover_core::Time::default(),
        seconds: 60.0,
        done: queues.iter().map(|queue| queue.last_minute.done).sum(),
        failed: queues.iter().map(|queue| queue.last_minute.failed).sum(),
        backlog: queues.iter().map(|queue| queue.backlog).sum(),
        wait: queues.iter().map(|queue| queue.report.status.wait).fold(0.0, f64::max),
    };
    html! { .charts { @for measure in &MEASURES { (chart(measure, charts, &present)) } } }
}

fn chart(measure: &Measure, Charts { range, points }: &Charts, present: &Point) -> Markup {
    let values: Vec<_> = points.iter().map(measure.of).collect();
    let most = values.iter().copied().fold(0.0, f64::max);
    let (top, say) = ((measure.top)(most), measure.say);
    let readings: Vec<_> = points.iter().zip(&values).map(|(point, value)| (point.at.0, say(*value))).collect();
    let summary = format!("{} in the last {}: at most {}", measure.title, span(range.length()), say(most));
    html! {
        figure.card.chart id=(measure.name) {
            figcaption { span { (measure.title) } strong { (say((measure.of)(present))) } }
            .plot tabindex="0" role="img" aria-label=(summary) data-readings=(json!(readings)) {
                (curve(&values, top))
                span.mark { (say(top)) }
                span.mark.half { (say(top / 2.0)) }
            }
            footer { span { (span(range.length())) " ago" } span { "now" } }
        }
    }
}

/// A line over a filled area.
pub(super) fn curve(values: &[f64], top: f64) -> Markup {
    let height = |value: f64| 100.0 - 100.0 * value / top;
    let line: Vec<_> = values.iter().enumerate().map(|(x, value)| format!("{x},{:.1}", height(*value))).collect();
    let (line, end) = (line.join(" "), values.len().saturating_sub(1));
    html! {
        svg.curve viewBox={ "0 0 " (end) " 100" } preserveAspectRatio="none" aria-hidden="true" {
            polygon points={ "0,100 " (line) " " (end) ",100" } {}
            polyline points=(line) {}
        }
    }
}

/// One bar of parts, each a class and its share of the whole.
pub(super) fn bar(parts: &[(&str, f64)]) -> Markup {
    let starts = parts.iter().scan(0.0, |sum, (_, share)| Some(std::mem::replace(sum, *sum + share)));
    html! {
        svg.bar viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true" {
            @for ((class, share), start) in parts.iter().zip(starts) {
                rect class=(class) x=(format!("{start:.4}")) width=(format!("{share:.4}")) height="1" {}
            }
        }
    }
}

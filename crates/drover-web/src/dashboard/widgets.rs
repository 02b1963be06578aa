//! Pieces that several pages use.

use std::fmt::Display;
use std::time::Duration;

use drover_core::{QueueName, Time};
use drover_node::statistics::Range;
use maud::{Markup, html};

use super::Visit;
use super::visit::queue_link;
use super::words::{count, span};

pub(super) fn heading(title: &str, beside: &Markup, controls: &Markup) -> Markup {
    html! { header.heading { h1 { (title) } (beside) .buttons { (controls) } } }
}

/// The style sheet colours it by its word.
pub(super) fn badge(word: impl Display) -> Markup {
    html! { span.badge data-state=(word) { (word) } }
}

pub(super) fn empty(title: &str, advice: &Markup) -> Markup {
    html! { .empty { strong { (title) } p { (advice) } } }
}

/// A table that scrolls sideways where it must. A column's title is followed by its classes, after a `|`.
pub(super) fn table(columns: &[&str], rows: &Markup) -> Markup {
    html! {
        .scroller {
            table {
                thead { tr {
                    @for column in columns {
                        @let (title, classes) = column.split_once('|').unwrap_or((column, ""));
                        th class=(classes) { @if title.is_empty() { span.unseen { "Actions" } } @else { (title) } }
                    }
                } }
                tbody { (rows) }
            }
        }
    }
}

/// A number of jobs that leads to them.
pub(super) fn tally(number: u64, to: impl FnOnce() -> String) -> Markup {
    html! { @if number == 0 { span.faint { "0" } } @else { a href=(to()) { (count(number)) } } }
}

pub(super) fn or_dash(text: Option<impl Display>) -> Markup {
    html! { @match text { Some(text) => (text), None => span.faint { "–" } } }
}

pub(super) fn queue_name(queue: &QueueName) -> Markup {
    html! { a href=(queue_link(queue)) { (queue) } }
}

/// `3m ago`, `in 20 s`. The script gives it the local time as its title.
pub(super) fn when(time: Time, now: Time) -> Markup {
    let gap = Duration::from_secs(time.since(now).max(now.since(time)).as_secs());
    html! {
        time datetime=(time) {
            @if gap.is_zero() { "now" } @else if time > now { "in " (span(gap)) } @else { (span(gap)) " ago" }
        }
    }
}

/// The script rewrites it in the visitor's own time zone.
pub(super) fn clock(time: Time) -> Markup {
    html! { time.clock datetime=(time) { (time) } }
}

pub(super) fn fact(name: &str, value: &Markup) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

pub(super) fn range_name(range: Range) -> &'static str {
    ["5 minutes", "Hour", "Day"][range as usize]
}

pub(super) fn range_picker(visit: &Visit, chosen: Range) -> Markup {
    html! {
        nav.picker aria-label="Period" {
            @for range in Range::ALL {
                a href=(visit.with("range", range.as_str())) aria-current=[(range == chosen).then_some("true")] {
                    (range_name(range))
                }
            }
        }
    }
}

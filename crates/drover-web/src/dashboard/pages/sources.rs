//! The Redis lists that this node reads.

use drover_node::sources::SourceView;
use maud::{Markup, html};

use crate::dashboard::widgets::{badge, empty, heading, or_dash, queue_name, table};
use crate::dashboard::words::count;
use crate::dashboard::{Shown, View, Visit};
use crate::params::Params;

const COLUMNS: [&str; 6] = ["Source", "State", "List|wide", "Format|wide", "Queue|wide", "Backlog|number"];

pub async fn show(visit: Visit, _: Params) -> Shown {
    let sources = visit.operator.sources().await;
    let body = html! {
        (heading("Sources", &html! {}, &html! {}))
        section.card {
            @if sources.is_empty() {
                (empty("No sources", &html! {
                    "A " code { "[source]" } " in the config turns the entries of a Redis list into jobs, "
                    "with no change to the code that fills it."
                }))
            } @else {
                (table(&COLUMNS, &html! { @for source in &sources { (row(source)) } }))
            }
        }
    };
    Ok(View::new("Sources", body))
}

fn row(source: &SourceView) -> Markup {
    html! {
        tr id={ "source-" (source.name) } {
            th scope="row" { (source.name) }
            td {
                (badge(if source.trouble.is_some() { "held up" } else { "reading" }))
                @if let Some(trouble) = &source.trouble { p.alarming.aside { (trouble) } }
            }
            td.subject.wide { p { (source.list) } p.code { (source.redis) } }
            td.wide { (source.format) }
            td.wide { @match &source.queue { Some(queue) => (queue_name(queue)), None => span.faint { "each job's own" } } }
            td.number { (or_dash(source.backlog.map(count))) }
        }
    }
}

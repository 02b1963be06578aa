//! The end of the local node's log.

use drover_node::logs::LogQuery;
use maud::html;

use crate::dashboard::widgets::{empty, heading};
use crate::dashboard::{Shown, View, Visit};
use crate::params::Params;

pub async fn show(visit: Visit, params: Params) -> Shown {
    let lines = visit.operator.logs(params.read::<LogQuery>()?).await?.lines;
    let (config, chosen) = (visit.operator.config(), visit.param("name"));
    let names = config.pools.keys().chain(config.processes.keys()).map(String::as_str);
    let body = html! {
        (heading("Log", &html! { small { "of " (visit.operator.store().node()) ", newest first" } }, &html! {}))
        nav.tabs.names aria-label="Whose lines" {
            @for name in ["", "drover"].into_iter().chain(names) {
                a href=(visit.with("name", name)) aria-current=[(name == chosen).then_some("true")] {
                    (if name.is_empty() { "Everything" } else { name })
                }
            }
        }
        section.card.panel {
            @if lines.is_empty() {
                (empty("Nothing has been logged", &html! { "What workers and processes print shows here." }))
            } @else {
                ol.log.whole { @for line in lines.iter().rev() { li { span { (line) } } } }
            }
        }
    };
    Ok(View::new("Log", body))
}

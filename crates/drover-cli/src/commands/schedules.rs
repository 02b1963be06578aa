//! `schedule list`, `run`, `pause` and `resume`.

use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use drover_core::{Span, Time};
use drover_node::config::Config;
use drover_node::operator::{Code, LastRun, Refusal, ScheduleList, ScheduleOptions, ScheduleRun, ScheduleView};
use jiff::tz::TimeZone;

use crate::cli::Globals;
use crate::client::{Call, Client};
use crate::terminal::{clip, note, plain, say};

#[derive(Subcommand)]
pub enum ScheduleCommand {
    /// Describe each schedule, with its last outcome and next times. It needs no node and no store
    List {
        /// How many times to show for each [default: 3]
        #[arg(long, value_name = "N")]
        next: Option<usize>,
        /// Show the times after this one: RFC 3339 or Unix seconds [default: now]
        #[arg(long, value_name = "TIME")]
        from: Option<Time>,
    },
    /// Fire a schedule now, and print its job's id
    Run { name: String },
    /// Let none of its ticks fire, on any node, until it is resumed
    Pause { name: String },
    /// Let it fire again, from its next tick on
    Resume { name: String },
}

impl ScheduleCommand {
    pub async fn execute(self, globals: &Globals) -> Result<()> {
        let client = Client::new(globals)?;
        let (name, verb) = match self {
            Self::List { next, from } => return list(&client, ScheduleOptions { next, from }, globals).await,
            Self::Run { name } => return client.call(Call::post(&[&"schedules", &name, &"run"])).await?.show(ran),
            Self::Pause { name } => (name, "pause"),
            Self::Resume { name } => (name, "resume"),
        };
        let answer = client.call(Call::post(&[&"schedules", &name, &verb])).await?;
        answer.tell(|view: &ScheduleView| match view.next.first().filter(|_| !view.paused) {
            Some(next) => format!("{verb}d {name}; it next fires at {}", local(*next, view)),
            None => format!("{verb}d {name}"),
        })
    }
}

fn ran(run: &ScheduleRun) -> Result<()> {
    let ScheduleRun { name, id, queue, created } = run;
    if !created {
        note(format_args!("nothing was added: the last run of {name} is unfinished, and this is its id"));
    }
    match id {
        Some(id) => say(id),
        None => {
            say(format_args!("every node runs {name} now; `drover jobs --queue {queue}` shows each run that has ended"))
        }
    }
}

async fn list(client: &Client, options: ScheduleOptions, globals: &Globals) -> Result<()> {
    let error = match client.call(Call::get(&[&"schedules"]).with(&options)).await {
        Ok(answer) => return answer.show(describe),
        Err(error) => error,
    };
    let store_error = match error.downcast_ref().filter(|_| client.data_dir().is_some()) {
        // No node has made the store yet, so nothing is paused and nothing has run.
        Some(Refusal { code: Code::Conflict, .. }) => None,
        Some(Refusal { code: Code::Unavailable | Code::Full, message }) => Some(message.clone()),
        _ => return Err(error),
    };
    let list = ScheduleList::of(&Config::load(globals.config())?, options, Time::now())?;
    globals.show(&ScheduleList { store_error, ..list }, describe)
}

fn describe(list: &ScheduleList) -> Result<()> {
    if list.schedules.is_empty() {
        return say("there are no schedules; add a [schedule.NAME] section to the config");
    }
    if let Some(error) = &list.store_error {
        note(format_args!("pauses and last runs are unknown: {}", plain(error)));
    }
    let never = if list.store_error.is_some() { "unknown" } else { "never" };
    let described = list.schedules.iter().map(|view| {
        let ScheduleView { name, description, timezone, rule, queue, .. } = view;
        let work = view.kind.as_ref().map_or_else(|| "its command".into(), |kind| format!("a job of type {kind}"));
        let when =
            if rule.starts_with("every") { description.clone() } else { format!("{description} ({rule}, {timezone})") };
        let mut lines = vec![
            format!("{name}{}", if view.paused { " (paused)" } else { "" }),
            format!("  when  {when}"),
            format!("  runs  {work}, in the queue {queue}"),
            format!("  last  {}", view.last.as_ref().map_or_else(|| never.into(), |last| outcome(last, view))),
        ];
        let labels = std::iter::once("next").chain(std::iter::repeat(""));
        lines.extend(labels.zip(&view.next).map(|(label, time)| format!("  {label:4}  {}", local(*time, view))));
        lines.iter().map(|line| plain(line)).collect::<Vec<_>>().join("\n")
    });
    say(described.collect::<Vec<_>>().join("\n\n"))
}

fn outcome(last: &LastRun, view: &ScheduleView) -> String {
    let state = last.state.map_or("finished, and no longer kept", |state| state.as_str());
    let took = last.duration.map(|seconds| format!(" after {}", Span(Duration::from_millis((seconds * 1e3) as u64))));
    let error = last.error.as_ref().map(|error| format!(": {}", clip(error, 100)));
    format!(
        "{}, job {}, {state}{}{}",
        local(last.at, view),
        last.id,
        took.unwrap_or_default(),
        error.unwrap_or_default()
    )
}

/// In the schedule's own zone.
fn local(time: Time, view: &ScheduleView) -> String {
    let zone = TimeZone::get(&view.timezone).unwrap_or(TimeZone::UTC);
    time.timestamp().to_zoned_datetime(zone).strftime("%a %Y-%m-%d %H:%M:%S%.f %:z").to_string()
}

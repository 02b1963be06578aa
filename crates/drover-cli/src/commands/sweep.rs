//! Changing many jobs, a step at a time, so that there is progress to show and Ctrl-C leaves nothing half done.

use anyhow::{Result, bail};
use clap::Args;
use drover_node::operator::{SweepOptions, SweepReport, Verb};

use crate::cli::Globals;
use crate::client::{Call, Client};
use crate::exit::Usage;
use crate::terminal::{can_ask, confirm, jobs, progress, say};

#[derive(Args)]
pub struct Caution {
    /// Count the jobs, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

pub struct Sweep {
    pub verb: Verb,
    /// With its filter.
    pub call: Call,
    pub options: SweepOptions,
}

pub fn past_tense(verb: Verb) -> &'static str {
    match verb {
        Verb::Retry => "retried",
        Verb::Cancel => "cancelled",
        Verb::Move => "moved",
        Verb::Delete => "deleted",
        Verb::Purge => "purged",
    }
}

impl Sweep {
    pub async fn execute(&self, caution: &Caution, globals: &Globals) -> Result<()> {
        let client = Client::new(globals)?;
        let destroys = !matches!(self.verb, Verb::Retry | Verb::Move);
        let must_ask = !caution.yes && !caution.dry_run && (destroys || can_ask());
        let mut report = self.walk(&client, caution.dry_run || must_ask).await?;
        if must_ask {
            report.dry_run = false;
            if report.swept.matched > 0 {
                ask(&format!("{} {}", self.verb.as_str(), jobs(report.swept.matched)))?;
                report = self.walk(&client, false).await?;
            }
        }
        globals.show(&report, |report| self.describe(report))
    }

    async fn walk(&self, client: &Client, dry_run: bool) -> Result<SweepReport> {
        let step = async |cursor| {
            let options = SweepOptions { dry_run, step: true, cursor, ..self.options.clone() };
            anyhow::Ok(client.call::<SweepReport>(self.call.clone().with(&options)).await?.value)
        };
        let mut report = step(None).await?;
        let bar = progress(if dry_run { "counting" } else { self.verb.as_str() }, report.total);
        while let Some(cursor) = report.swept.cursor.take() {
            bar.set_position(report.swept.scanned);
            let stopped =
                format!("stopped after changing {}; it is safe to run this again", jobs(report.swept.changed));
            report.swept.absorb(step(Some(cursor)).await.map_err(|error| error.context(stopped))?.swept);
        }
        Ok(report)
    }

    fn describe(&self, SweepReport { swept, dry_run, .. }: &SweepReport) -> Result<()> {
        let done = format!("{} {}", past_tense(self.verb), jobs(swept.changed));
        match swept.matched - swept.changed {
            _ if *dry_run => say(format_args!("would {} {}", self.verb.as_str(), jobs(swept.matched))),
            0 => say(done),
            left => say(format_args!("{done}; {left} had moved on, or clashed with another job's id or unique key")),
        }
    }
}

fn ask(deed: &str) -> Result<()> {
    if !can_ask() {
        bail!(Usage(format!("this would {deed}, and there is no terminal to ask at; add --yes to go ahead")));
    }
    confirm(&format!("Really {deed}?"))
}

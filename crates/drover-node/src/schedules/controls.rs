//! What operators have asked of schedules. It is kept in the store, so it holds for all nodes and over restarts.

use drover::{Drover, Result};
use drover_core::Time;
use serde::{Deserialize, Serialize};

use super::ledger::{Entries, Ledger};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Control {
    pub paused: bool,
    /// Ticks up to then fell in a pause, and were not missed.
    pub resumed_at: Time,
    /// Rises each time that every node is asked to run the command.
    pub runs_asked: u32,
}

pub(crate) type Controls = Entries<Control>;

fn ledger() -> Ledger<Control> {
    Ledger::common("controls")
}

pub(crate) async fn read(drover: &Drover) -> Result<Controls> {
    ledger().read(drover).await
}

pub(crate) async fn set_paused(drover: &Drover, name: &str, paused: bool) -> Result<()> {
    amend(drover, name, |control| {
        if std::mem::replace(&mut control.paused, paused) && !paused {
            control.resumed_at = drover.now();
        }
    })
    .await
}

pub(crate) async fn ask_every_node(drover: &Drover, name: &str) -> Result<()> {
    amend(drover, name, |control| control.runs_asked = control.runs_asked.wrapping_add(1)).await
}

async fn amend(drover: &Drover, name: &str, change: impl Fn(&mut Control)) -> Result<()> {
    ledger().amend(drover, |controls| change(controls.entry(name.to_owned()).or_default())).await
}

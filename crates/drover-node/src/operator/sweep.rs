//! Changing jobs: one by its id, or all that match a filter.

use drover::{Action, Swept};
use drover_core::{Filter, Invalid, JobId, JobView, QueueName, Span, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operator, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Retry,
    Cancel,
    Move,
    Delete,
    Purge,
}

impl Verb {
    pub fn as_str(self) -> &'static str {
        ["retry", "cancel", "move", "delete", "purge"][self as usize]
    }

    pub fn applies_to(self, state: State) -> bool {
        let options = SweepOptions { to: (self == Self::Move).then(QueueName::default), ..SweepOptions::default() };
        options.action(self).is_ok_and(|action| action.states().contains(&state))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SweepOptions {
    /// Names one job, for a caller that cannot put its id in a path.
    pub id: Option<JobId>,
    /// Says that having no filter is meant.
    pub all: bool,
    /// Counts the jobs, and changes none.
    pub dry_run: bool,
    /// For a retry: each job becomes ready at a random time within this.
    pub spread: Option<Span>,
    /// For a move.
    pub to: Option<QueueName>,
    /// Works for only a moment, and answers with a cursor.
    pub step: bool,
    pub cursor: Option<String>,
}

impl SweepOptions {
    fn action(&self, verb: Verb) -> Result<Action, Invalid> {
        match (verb, self.spread, self.to.clone()) {
            (Verb::Retry, spread, None) => Ok(Action::Retry { spread: spread.unwrap_or_default().0 }),
            (Verb::Move, None, Some(to)) => Ok(Action::Move { to }),
            (Verb::Move, _, None) => Err(Invalid::new("to", "is required: the queue to move the jobs to")),
            (Verb::Cancel, None, None) => Ok(Action::Cancel),
            (Verb::Delete, None, None) => Ok(Action::Delete),
            (Verb::Purge, None, None) => Ok(Action::Purge),
            (Verb::Retry, ..) | (_, None, _) => Err(Invalid::new("to", "is only for a move; remove it")),
            _ => Err(Invalid::new("spread", "is only for a retry; remove it")),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SweepReport {
    #[serde(flatten)]
    pub swept: Swept,
    pub dry_run: bool,
    /// How many jobs there are to look at; given by a sweep's first answer only.
    pub total: Option<u64>,
}

impl Operator {
    /// Returns the job as it then is or, if it is gone, as it was.
    pub async fn act(&self, verb: Verb, id: &JobId, filter: Filter, options: SweepOptions) -> Result<JobView> {
        let narrowed = Filter { queue: None, ..filter } != Filter::default();
        if narrowed || options.id.is_some() || options.all || options.step || options.cursor.is_some() {
            return Err(Invalid::new("", "give an id or a filter, not both; only `queue` goes with an id").into());
        }
        let (action, queue) = (options.action(verb)?, filter.queue.as_ref());
        Ok(if options.dry_run {
            self.store().job(id, queue).await
        } else {
            self.store().act(id, queue, &action).await
        }?)
    }

    pub async fn sweep(&self, verb: Verb, filter: &Filter, mut options: SweepOptions) -> Result<SweepReport> {
        if let Some(id) = options.id.take() {
            let dry_run = options.dry_run;
            self.act(verb, &id, filter.clone(), options).await?;
            let swept = Swept { scanned: 1, matched: 1, changed: (!dry_run).into(), cursor: None };
            return Ok(SweepReport { swept, dry_run, total: Some(1) });
        }
        if *filter == Filter::default() && !options.all {
            let why =
                format!("say which jobs to {}: give a filter such as `queue` or `state`, or `all`", verb.as_str());
            return Err(Invalid::new("", why).into());
        }
        let (store, action, dry_run) = (self.store(), options.action(verb)?, options.dry_run);
        let total = if options.cursor.is_none() { Some(store.sweep_size(filter, &action).await?) } else { None };
        let mut swept = store.sweep_step(filter, &action, dry_run, options.cursor.as_deref()).await?;
        while let Some(cursor) = swept.cursor.take_if(|_| !options.step) {
            swept.absorb(store.sweep_step(filter, &action, dry_run, Some(&cursor)).await?);
        }
        Ok(SweepReport { swept, dry_run, total })
    }
}

//! The children of one `[pool]` or `[process]`, as one reading of the config has it.
//!
//! A crew is booted, opened and retired, in that order. A reload makes new crews and retires the old.

mod views;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use drover::Pool;
use drover_core::Size;
use drover_supervisor::{Departure, Herd, Keeper, Member, Phase};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::Config;
use crate::pool::{self, Gate, command, scaling, url, worker};
use crate::process::{self, Letter, singleton};
use crate::recipe::Recipe;
use crate::{Kind, Node, NodeError, PoolSettings, ProcessSettings};

pub(crate) type Post = drover_supervisor::Post<Duty>;

#[derive(Clone, PartialEq)]
pub(crate) enum Section {
    Pool(Box<PoolSettings>),
    Process(Box<ProcessSettings>),
}

impl Section {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Pool(pool) if pool.worker.is_some() => Kind::Worker,
            Self::Pool(pool) if pool.url.is_some() => Kind::Url,
            Self::Pool(_) => Kind::Command,
            Self::Process(_) => Kind::Process,
        }
    }

    /// The files and folders whose change reloads it.
    pub fn watched(&self) -> &[PathBuf] {
        match self {
            Self::Pool(pool) => &pool.watch,
            Self::Process(process) => &process.watch,
        }
    }

    /// The memory above which a child is replaced gently, and that above which it is killed.
    pub fn memory_limits(&self) -> (Option<Size>, Option<Size>) {
        match self {
            Self::Pool(pool) => (pool.max_memory, pool.kill_memory),
            Self::Process(process) => (process.max_memory, None),
        }
    }
}

/// What each of a crew's children is there to do.
pub(crate) struct Duty {
    recipe: Arc<Recipe>,
    section: Section,
    gate: Gate,
}

impl Keeper for Duty {
    type Message = Letter;

    async fn keep(&self, post: &mut Post) -> Departure {
        match &self.section {
            Section::Pool(pool) if pool.worker.is_some() => worker::keep(&self.recipe, pool, &self.gate, post).await,
            Section::Pool(pool) => match pool.endpoint() {
                Some(endpoint) => url::keep(&self.recipe, endpoint, &self.gate, post).await,
                None => command::keep(&self.recipe, &self.gate, post).await,
            },
            Section::Process(settings) => process::keep(&self.recipe, settings, post).await,
        }
    }
}

pub(crate) struct Crew {
    pub recipe: Arc<Recipe>,
    pub herd: Arc<Herd<Duty>>,
    pub retiring: CancellationToken,
    /// The fewest and the most children.
    bounds: Mutex<(usize, usize)>,
    /// Whether it must leave the running to another node. Unknown for a singleton that has yet to ask.
    standby: watch::Sender<Option<bool>>,
    steering: TaskTracker,
}

impl Crew {
    pub fn new(recipe: Arc<Recipe>, section: Section) -> Arc<Self> {
        let (bounds, is_singleton) = match &section {
            Section::Pool(pool) => (pool.bounds(), false),
            Section::Process(process) => ([process.count.unwrap_or(1); 2].into(), process.singleton),
        };
        Arc::new(Self {
            herd: Herd::new(Duty { recipe: recipe.clone(), section, gate: Gate::new(None) }),
            recipe,
            retiring: CancellationToken::new(),
            bounds: Mutex::new(bounds),
            standby: watch::Sender::new((!is_singleton).then_some(false)),
            steering: TaskTracker::new(),
        })
    }

    /// An unopened crew just like this one, for undoing its retirement.
    pub fn twin(&self) -> Arc<Self> {
        let twin = Self::new(self.recipe.clone(), self.section().clone());
        *twin.bounds.lock() = self.bounds();
        twin
    }

    pub fn section(&self) -> &Section {
        &self.herd.keeper().section
    }

    /// As the config spells it: `pool.php`.
    pub fn title(&self) -> String {
        self.recipe.title.clone()
    }

    pub fn bounds(&self) -> (usize, usize) {
        *self.bounds.lock()
    }

    /// Whether its predecessor has to be gone before it starts.
    pub fn is_exclusive(&self) -> bool {
        matches!(self.section(), Section::Process(process) if process.singleton || !process.overlap)
    }

    /// Starts as near to `size` children as its bounds allow. Workers take no jobs until the crew is opened.
    pub fn boot(&self, size: usize) {
        let (min, max) = self.bounds();
        if *self.standby.borrow() == Some(false) && !self.retiring.is_cancelled() {
            self.herd.resize(size.clamp(min, max));
        }
    }

    /// Waits until every child has booted, or one has failed to.
    pub async fn booted(&self) -> Result<(), NodeError> {
        let _ = self.retiring.run_until_cancelled(self.standby.subscribe().wait_for(Option::is_some)).await;
        let has_booted = |member: &Member| member.phase != Phase::Starting || member.restarts > 0;
        let verdict = self.herd.until(|members| match members.iter().find_map(|member| member.trouble.clone()) {
            Some(trouble) => Some(Err(NodeError::Boot(format!("{} cannot boot: {trouble}", self.title())))),
            None => members.iter().all(has_booted).then_some(Ok(())),
        });
        verdict.await
    }

    /// Sets it to work. It takes its predecessor's pool over, and with it what is known of the jobs.
    pub fn open(self: &Arc<Self>, node: &Node, config: &Config, predecessor: Option<&Self>) {
        if self.retiring.is_cancelled() {
            return;
        }
        let (crew, drover) = (self.clone(), node.store().clone());
        match self.section().clone() {
            Section::Pool(settings) => {
                let plan = pool::plan(&self.recipe.name, &settings, config.log.jobs, node.statistics());
                let inherited = predecessor.and_then(|crew| crew.herd.keeper().gate.send_replace(None));
                let pool = inherited
                    .inspect(|pool| pool.hand_over(plan.clone()))
                    .unwrap_or_else(|| Pool::start(&drover, plan));
                self.herd.keeper().gate.send_replace(Some(pool.clone()));
                self.steering.spawn(async move {
                    crew.retiring.run_until_cancelled(scaling::steer(&crew, &settings, &pool)).await;
                });
            }
            Section::Process(settings) if settings.singleton && drover.is_shared() => {
                self.steering.spawn(async move { singleton::steer(&crew, &drover).await });
            }
            Section::Process(_) => self.set_standby(false),
        }
    }

    /// Fixes its size.
    pub fn scale(&self, count: usize) {
        *self.bounds.lock() = (count, count);
        self.boot(count);
    }

    pub fn set_standby(&self, standby: bool) {
        self.standby.send_replace(Some(standby));
        if standby { self.herd.resize(0) } else { self.boot(0) }
    }

    /// Takes no more jobs, and stops each child once it is free.
    pub fn retire(&self) {
        self.retiring.cancel();
        self.steering.close();
        self.pool().inspect(Pool::stop);
        self.herd.resize(0);
    }

    /// Retires it by force. Running jobs will run again, at no cost in attempts.
    pub fn interrupt(&self) {
        self.retire();
        self.pool().inspect(Pool::interrupt);
        self.kill_all("the node's stop could wait no longer");
    }

    /// How long the node's stop waits for its pool's jobs, if not for ever.
    pub fn patience(&self) -> Option<Duration> {
        let Section::Pool(settings) = self.section() else { return None };
        self.pool().and(settings.grace).map(|grace| grace.0)
    }

    pub fn kill_all(&self, reason: &str) {
        self.herd.members().iter().for_each(|member| self.herd.kill(member.index, reason));
    }

    pub async fn emptied(&self) {
        self.herd.until(|members| members.is_empty().then_some(())).await;
    }

    /// Waits until it has retired, its children have gone, and the store has heard of all that they did.
    pub async fn finished(&self) {
        self.retiring.cancelled().await;
        self.emptied().await;
        if let Some(pool) = self.pool() {
            pool.stopped().await;
        }
        self.steering.wait().await;
    }

    fn pool(&self) -> Option<Pool> {
        self.herd.keeper().gate.borrow().clone()
    }
}

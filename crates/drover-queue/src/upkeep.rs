//! The background work of each queue: promoting due jobs, trimming history, delivering follow-ups, and taking back
//! the jobs of holders that have died. Every node does all of it; each step is safe to do twice.

mod deliver;
mod reclaim;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use drover_core::QueueName;
use drover_store::Wake;
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast};
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use self::reclaim::Watch;
use crate::complaint::Complaint;
use crate::{Drover, Result, batch};

/// The slow poll behind the wakes, and the rhythm of watching heartbeats.
const BUSY_INTERVAL: Duration = Duration::from_secs(1);
/// For a queue with nothing running and nothing due.
const QUIET_INTERVAL: Duration = Duration::from_secs(5);

/// Keeps the queues' background work going until it is dropped.
pub struct Upkeep(Arc<Loop>);

struct Loop {
    scope: Arc<Scope>,
    _task: AbortOnDropHandle<()>,
}

/// Which queues are looked after.
#[derive(Default)]
struct Scope {
    /// `None` for all of them. A program that embeds a pool does not know the other queues' settings.
    queues: Mutex<Option<BTreeSet<QueueName>>>,
    changed: Notify,
}

/// One loop serves all the pools of a [`Drover`].
#[derive(Default)]
pub(crate) struct SharedUpkeep(Mutex<Weak<Loop>>);

impl Drover {
    /// Looks after every queue of the store, as a node does. A pool by itself looks after only its own.
    pub fn upkeep(&self) -> Upkeep {
        let upkeep = self.upkeep_of(&[]);
        *upkeep.0.scope.queues.lock() = None;
        upkeep
    }

    pub(crate) fn upkeep_of(&self, queues: &[QueueName]) -> Upkeep {
        let mut shared = self.0.upkeep.0.lock();
        let running = shared.upgrade().unwrap_or_else(|| {
            let scope = Arc::new(Scope { queues: Mutex::new(Some(BTreeSet::new())), changed: Notify::new() });
            let task = AbortOnDropHandle::new(tokio::spawn(route_wakes(self.clone(), scope.clone())));
            Arc::new(Loop { scope, _task: task })
        });
        *shared = Arc::downgrade(&running);
        running.scope.queues.lock().iter_mut().for_each(|own| own.extend(queues.iter().cloned()));
        running.scope.changed.notify_one();
        Upkeep(running)
    }
}

/// Keeps a task for each queue in scope, and passes the store's wakes on to them.
async fn route_wakes(drover: Drover, scope: Arc<Scope>) {
    let (mut wakes, epoch) = (drover.store().wakes(), Instant::now());
    let mut tasks = BTreeMap::<QueueName, (Arc<Notify>, AbortOnDropHandle<()>)>::new();
    let (mut complaint, mut list_at) = (Complaint::default(), epoch);
    loop {
        let relist = tokio::select! {
            wake = next_wake(&mut wakes) => match wake {
                Wake::Due(queue) | Wake::FollowUps(queue) => match tasks.get(&queue) {
                    Some((attention, _)) => {
                        attention.notify_one();
                        false
                    }
                    None => scope.queues.lock().is_none(),
                },
                Wake::Missed => {
                    tasks.values().for_each(|(attention, _)| attention.notify_one());
                    true
                }
                Wake::Ready(_) | Wake::Cancel(_) => false,
            },
            () = scope.changed.notified() => true,
            () = tokio::time::sleep_until(list_at) => true,
        };
        if relist {
            let listed = queues_in_scope(&drover, &scope).await;
            complaint.note("upkeep", &listed);
            list_at = next_tick(epoch, if listed.is_ok() { QUIET_INTERVAL } else { BUSY_INTERVAL });
            for queue in listed.into_iter().flatten().chain([batch::scope()]) {
                tasks.entry(queue.clone()).or_insert_with(|| {
                    let attention = Arc::<Notify>::default();
                    let task = tokio::spawn(look_after(drover.clone(), queue, attention.clone(), epoch));
                    (attention, AbortOnDropHandle::new(task))
                });
            }
        }
    }
}

async fn queues_in_scope(drover: &Drover, scope: &Scope) -> Result<Vec<QueueName>> {
    let own = scope.queues.lock().clone();
    match own {
        Some(own) => Ok(own.into_iter().collect()),
        None => Ok(drover.store().queues().await?),
    }
}

/// A receiver that has fallen behind has missed some.
pub(crate) async fn next_wake(wakes: &mut broadcast::Receiver<Wake>) -> Wake {
    match wakes.recv().await {
        Ok(wake) => wake,
        Err(broadcast::error::RecvError::Lagged(_)) => Wake::Missed,
        Err(broadcast::error::RecvError::Closed) => std::future::pending().await,
    }
}

async fn look_after(drover: Drover, queue: QueueName, attention: Arc<Notify>, epoch: Instant) {
    let (mut watch, mut complaint) = (Watch::default(), Complaint::default());
    loop {
        let visited = visit(&drover, &queue, &mut watch, epoch).await;
        // Trouble with the whole store is told once, not for each queue.
        if drover.health().is_ok() {
            complaint.note(format_args!("upkeep of the queue {queue}"), &visited);
        }
        let again_at = visited.unwrap_or_else(|_| next_tick(epoch, BUSY_INTERVAL));
        if again_at > Instant::now() {
            let _ = timeout_at(again_at, attention.notified()).await;
        }
    }
}

/// Returns when to come again.
async fn visit(drover: &Drover, queue: &QueueName, watch: &mut Watch, epoch: Instant) -> Result<Instant> {
    let upkept = drover.store().maintain(queue, drover.queue_settings(queue).keep).await;
    // Silence means nothing while the store cannot be seen or, in an embedded one, while its own pools cannot write.
    if upkept.is_err() || (!drover.is_shared() && drover.health().is_err()) {
        *watch = Watch::default();
    }
    let upkept = upkept?;
    let mut again_at =
        next_tick(epoch, if upkept.running > 0 || drover.health().is_err() { BUSY_INTERVAL } else { QUIET_INTERVAL });
    if let Some(next) = upkept.next {
        again_at = again_at.min(Instant::now() + next);
    }
    for beat in watch.observe(&upkept.beats, Instant::now()) {
        drover.reclaim(queue, beat).await?;
    }
    if upkept.has_follow_ups && drover.deliver(queue).await? {
        again_at = Instant::now();
    }
    Ok(again_at)
}

/// All queues poll at the same moments, so that an idle node wakes seldom however many it has.
fn next_tick(epoch: Instant, interval: Duration) -> Instant {
    epoch + interval * (epoch.elapsed().div_duration_f64(interval) as u32 + 1)
}

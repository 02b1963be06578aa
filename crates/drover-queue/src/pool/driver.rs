//! The dispatcher's I/O: events, wakes, one timer, and one store call at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::{QueueName, State};
use drover_store::{Ask, Exchanged, Holder, Scan, Turn, Wake};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use tokio::sync::{mpsc, watch};

use super::dispatcher::{Dispatcher, Now};
use super::{Event, Plan};
use crate::complaint::Complaint;
use crate::upkeep::next_wake;
use crate::{Drover, Record, Result, StoreError};

const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// Turns go on between the tries of an audit, since they are the heartbeat.
const AUDIT_INTERVAL: Duration = Duration::from_secs(1);

enum Answer {
    /// With the time of the send that got through.
    Exchanged(Arc<Turn>, Vec<Exchanged>, Instant),
    Audited(Result<Vec<Record>>),
}

pub(super) async fn drive(
    drover: Drover,
    plan: Plan,
    mut inbox: mpsc::UnboundedReceiver<Event>,
    backlog: watch::Sender<bool>,
) {
    let now = || Now { instant: Instant::now(), time: drover.now() };
    let mut wakes = drover.store().wakes();
    let mut dispatcher = Dispatcher::new(drover.clone(), plan, now());
    let mut call = Fuse::<BoxFuture<'_, Answer>>::terminated();
    let mut alarm = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
    let (mut events, mut audit_at) = (Vec::new(), None);

    while !(dispatcher.is_done() && call.is_terminated()) {
        let (mut answer, mut wake) = (None, None);
        tokio::select! {
            biased;
            answered = &mut call => answer = Some(answered),
            woken = next_wake(&mut wakes) => wake = Some(woken),
            1.. = inbox.recv_many(&mut events, 4096) => {}
            () = &mut alarm => {}
        }
        events.extend(std::iter::from_fn(|| inbox.try_recv().ok()).take(4096));

        dispatcher.now = now();
        events.drain(..).for_each(|event| dispatcher.on_event(event));
        for wake in wake.into_iter().chain(std::iter::from_fn(|| next_wake(&mut wakes).now_or_never())) {
            if wake == Wake::Missed {
                audit_at = Some(dispatcher.now.instant);
            }
            dispatcher.on_wake(&wake);
        }
        dispatcher.on_time();
        match answer {
            Some(Answer::Exchanged(turn, answers, sent)) => dispatcher.on_exchanged(&turn, answers, sent),
            Some(Answer::Audited(Ok(claims))) => dispatcher.on_audited(claims),
            Some(Answer::Audited(Err(_))) => audit_at = Some(dispatcher.now.instant + AUDIT_INTERVAL),
            None => {}
        }
        dispatcher.dispatch();
        if dispatcher.has_given_up() {
            return tracing::warn!("stopping with outcomes that the store does not have; those jobs will run again");
        }

        // The call in flight may have claimed jobs, but waiting for an absent store would not get them back sooner.
        if dispatcher.is_done()
            && !dispatcher.schedule.is_settling()
            && matches!(drover.store().health(), Err(StoreError::Unavailable(_)))
        {
            return;
        }

        if call.is_terminated() {
            if audit_at.take_if(|at| *at <= dispatcher.now.instant).is_some() {
                call = audit(&drover, dispatcher.holder, dispatcher.queues()).map(Answer::Audited).boxed().fuse();
            } else if let Some(turn) = dispatcher.next_turn() {
                let beats = dispatcher.beats_missing_from(&turn);
                call = exchange(&drover, Arc::new(turn), beats).boxed().fuse();
            }
        }
        let has_backlog = dispatcher.backlog_since().is_some();
        backlog.send_if_modified(|announced| std::mem::replace(announced, has_backlog) != has_backlog);
        let at = dispatcher
            .next_alarm(call.is_terminated())
            .unwrap_or(dispatcher.now.instant + Duration::from_secs(1))
            .into();
        // An alarm that rings early does no harm, and setting it for every job would.
        if alarm.is_elapsed() || at < alarm.deadline() {
            alarm.as_mut().reset(at);
        }
    }
    // Best effort: other nodes drop a silent heartbeat too.
    let _ = sign_off(&drover, &dispatcher).await;
}

/// Repeats a turn until the store answers. Running jobs go on meanwhile, and their outcomes wait.
///
/// The repeats add `beats`, or trouble with one shard would make the pool look dead on the others.
async fn exchange(drover: &Drover, mut turn: Arc<Turn>, mut beats: Vec<Ask>) -> Answer {
    let mut complaint = Complaint::default();
    loop {
        let sent = Instant::now();
        let result = drover.store().exchange(turn.clone()).await;
        complaint.note("a pool's work", &result);
        if let Ok(answers) = result {
            return Answer::Exchanged(turn, answers, sent);
        }
        Arc::make_mut(&mut turn).asks.append(&mut beats);
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}

/// All that the store thinks the holder holds.
async fn audit(drover: &Drover, holder: Holder, queues: Vec<QueueName>) -> Result<Vec<Record>> {
    let mut claims = Vec::new();
    for queue in &queues {
        let mut scan = Some(Scan::of(State::Running));
        while let Some(held) = drover.next_held_by(queue, holder, &mut scan).await? {
            claims.extend(held);
        }
    }
    Ok(claims)
}

async fn sign_off(drover: &Drover, dispatcher: &Dispatcher) -> Result<()> {
    let (turn, beat) = dispatcher.farewell();
    drover.store().exchange(Arc::new(turn)).await?;
    for queue in dispatcher.queues() {
        drover.store().forget(&queue, beat).await?;
    }
    Ok(())
}

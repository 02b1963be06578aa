//! The shared store. Each queue is a fixed set of keys, and each change to it is one Lua script.

mod inspection;
mod keys;
mod reads;
mod registry;
mod runner;
mod scripts;
mod warden;
mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use drover_core::limits::MIN_HISTORY_AGE;
use drover_core::{JobId, Keep, QueueName, State, Time};
use futures_util::future::{join_all, try_join_all};
use parking_lot::Mutex;
use tokio::sync::broadcast;
use tokio_util::task::AbortOnDropHandle;

use self::warden::StoreWarden;
use self::wire::{Entry, Exception, Running};
use crate::link::Link;
use crate::place::read_number;
use crate::{
    Ask, Beat, Enqueue, Enqueued, Error, Exchanged, FollowUp, Holder, Limits, Move, Moved, Next, Options, Page, Pushed,
    RedisUrl, Result, Scan, Stamp, Stats, Store, Stored, To, Turn, Upkept, Wake,
};

pub(crate) struct RedisStore {
    link: Arc<Link>,
    warden: Arc<StoreWarden>,
    /// The queues, as last read.
    listed: Mutex<BTreeSet<QueueName>>,
    _router: AbortOnDropHandle<()>,
}

/// How soon a queue that needs its claims confirmed asks again when they cannot be.
const REPLICA_POLL: Duration = Duration::from_millis(250);

type Values = Vec<Option<Vec<u8>>>;

impl RedisStore {
    pub async fn open(url: &RedisUrl, options: Options) -> Result<Self> {
        let warden = Arc::new(StoreWarden::new(options, url.0.database));
        let (link, router) = Link::open(url, warden.options.confirm_replicas, warden.clone()).await;
        let mut troubles = link.sessions().into_iter().filter_map(Result::err);
        match troubles.find(|trouble| !matches!(trouble, Error::Unavailable(_))) {
            Some(refusal) => Err(refusal),
            None => Ok(Self { link, warden, listed: Mutex::default(), _router: router }),
        }
    }

    async fn exchange_one(&self, turn: &Turn, ask: &Ask) -> Result<Exchanged> {
        let mut unconfirmed = ask.limits.at_most_once && self.session(&ask.queue)?.can_confirm().is_err();
        let want = if unconfirmed { 0 } else { ask.want };
        let mut settings = wire::limits(ask.limits);
        settings.extend([("turn", turn.number.into()), ("want", want.into())]);
        let stamp = [turn.stamp().0, turn.holder.0].map(u64::to_be_bytes).concat();
        let mut call = self.prepare(&scripts::EXCHANGE, &ask.queue, settings, &stamp);
        call.add_moves(&ask.moves);
        type Reply = (u64, Option<Vec<Exception>>, Vec<Vec<u8>>, Values, Values, i64, i64, u64);
        let (reply, confirmation) = call.run_unconfirmed::<Reply>().await?;
        let (now, exceptions, runs, jobs, slots, ready_since, wait, failures_in_a_row) = reply;

        let entries = runs.iter().flat_map(|run| wire::entries(State::Ready, run));
        let mut values: Vec<_> = entries.zip(jobs.into_iter().zip(slots)).collect();
        // Those of a repeated turn come from a hash, in no order.
        values.sort_by_key(|(entry, _)| entry.bytes);
        let claimed = values.into_iter().map(|(Entry { place, id, .. }, (job, slot))| {
            let mut job = wire::stored(id, job.unwrap_or_default(), slot);
            Running { stamp: turn.stamp(), holder: turn.holder, since: Time(now), place: Some(place) }
                .mark(&mut job, false);
            job
        });
        let mut claimed: Vec<_> = claimed.collect();
        // A claim that a failover could undo might run the job twice. An error instead would hold up the whole pool.
        if ask.limits.at_most_once && !claimed.is_empty() && confirmation.await.is_err() {
            self.apply(&ask.queue, claimed.drain(..).map(hand_back).collect(), ask.limits).await?;
            unconfirmed = true;
        }
        let next = match (u64::try_from(ready_since), u64::try_from(wait)) {
            _ if unconfirmed => Next::In(REPLICA_POLL),
            (Ok(since), _) => Next::Now(Time(since)),
            (_, Ok(wait)) => Next::In(Duration::from_millis(wait)),
            _ => Next::OnWake,
        };
        let count = ask.moves.len();
        let moved = exceptions.map_or_else(|| vec![Moved::Stale; count], |exceptions| wire::moved(count, exceptions));
        Ok(Exchanged { moved, claimed, next, failures_in_a_row })
    }
}

fn hand_back(job: Stored) -> Move {
    let Stored { id, version: expect, story, body, .. } = job;
    Move { id, expect, to: To::Back, story, body_size: body.len(), failed: false, follow_ups: Vec::new() }
}

fn new_stamp() -> [u8; 8] {
    Stamp::next().0.to_be_bytes()
}

#[async_trait]
impl Store for RedisStore {
    async fn enqueue(&self, enqueue: Arc<Enqueue>) -> Result<Enqueued> {
        let script = if enqueue.essential { &scripts::ENQUEUE_ESSENTIAL } else { &scripts::ENQUEUE };
        let mut call = self.prepare(script, &enqueue.queue, wire::limits(enqueue.limits), &new_stamp());
        call.add([&*wire::enqueue(&enqueue)]);
        call.add(enqueue.entries.iter().map(|entry| entry.id.packed()));
        call.add(enqueue.entries.iter().map(|entry| &*entry.body));
        let (passed, exceptions, record): (bool, Vec<(usize, Vec<u8>)>, Option<Vec<u8>>) = call.run_confirmed().await?;
        if !passed {
            return Ok(Enqueued::Refused(record.map(Bytes::from)));
        }
        let mut pushed = vec![Pushed::Created; enqueue.entries.len()];
        for (index, holder) in exceptions {
            pushed[index] = Pushed::Exists(JobId::unpack(&holder));
        }
        Ok(Enqueued::Passed(pushed))
    }

    async fn exchange(&self, turn: Arc<Turn>) -> Result<Vec<Exchanged>> {
        // Every ask is sent though one fails, so that the holder is still seen to live on the other shards.
        join_all(turn.asks.iter().map(|ask| self.exchange_one(&turn, ask))).await.into_iter().collect()
    }

    async fn apply(&self, queue: &QueueName, moves: Vec<Move>, limits: Limits) -> Result<Vec<Moved>> {
        let mut call = self.prepare(&scripts::APPLY, queue, wire::limits(limits), &new_stamp());
        call.add_moves(&moves);
        Ok(wire::moved(moves.len(), call.run().await?))
    }

    async fn maintain(&self, queue: &QueueName, keep: Keep) -> Result<Upkept> {
        let settings = vec![
            ("keep_age", wire::millis(keep.age.0)),
            ("keep_count", keep.count.into()),
            ("keep_size", keep.size.0.into()),
            ("min_age", wire::millis(MIN_HISTORY_AGE)),
            ("full", self.session(queue)?.is_full().into()),
        ];
        let call = self.prepare(&scripts::MAINTAIN, queue, settings, &new_stamp());
        let (wait, turns, running, follow_ups): (i64, BTreeMap<Vec<u8>, u64>, u64, u64) = call.run().await?;
        let beats =
            turns.into_iter().map(|(holder, turn)| Beat { holder: Holder(read_number(&holder)), turn: Some(turn) });
        let next = u64::try_from(wait).ok().map(Duration::from_millis);
        Ok(Upkept { next, beats: beats.collect(), running, has_follow_ups: follow_ups > 0 })
    }

    async fn forget(&self, queue: &QueueName, beat: Beat) -> Result<()> {
        let mut call = self.prepare(&scripts::FORGET, queue, vec![("turn", beat.turn.into())], &[]);
        call.add([&beat.holder.0.to_be_bytes()[..]]);
        call.run().await
    }

    async fn follow_ups(&self, queue: &QueueName, delivered: u64) -> Result<Vec<FollowUp>> {
        let call = self.prepare(&scripts::FOLLOW_UPS, queue, vec![("delivered", delivered.into())], &[]);
        let (page, confirmation) = call.run_unconfirmed::<Vec<Vec<u8>>>().await?;
        // Nothing is delivered that a failover could take back: the job would run again and leave it a second time.
        if !page.is_empty() {
            confirmation.await?;
        }
        let follow_ups = page.into_iter().map(Bytes::from).map(|mut content| {
            let number = read_number(&content.split_to(content.len().min(8)));
            FollowUp { number, content }
        });
        Ok(follow_ups.collect())
    }

    async fn set_paused(&self, queue: &QueueName, paused: bool) -> Result<()> {
        self.prepare(&scripts::SET_PAUSED, queue, vec![("paused", paused.into())], &[]).run().await
    }

    async fn jobs(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<Option<Stored>>> {
        self.read_jobs(queue, ids).await
    }

    async fn locate(&self, id: &JobId) -> Result<Vec<QueueName>> {
        let holding = try_join_all(self.queues().await?.into_iter().map(async |queue| {
            let has = self
                .query::<bool>(redis::cmd("HEXISTS").arg(self.keys().part(&queue, "jobs")).arg(id.packed()))
                .await?;
            Ok::<_, Error>(has.then_some(queue))
        }));
        Ok(holding.await?.into_iter().flatten().collect())
    }

    async fn scan(&self, queue: &QueueName, scan: Scan) -> Result<Page> {
        self.read_page(queue, &scan).await
    }

    async fn queues(&self) -> Result<Vec<QueueName>> {
        self.list_queues().await
    }

    async fn stats(&self, queue: &QueueName, limits: Limits) -> Result<Stats> {
        self.read_stats(queue, limits).await
    }

    async fn record(&self, scope: &QueueName, key: &str) -> Result<Option<Bytes>> {
        let value: Option<Vec<u8>> =
            self.query(redis::cmd("HGET").arg(self.keys().part(scope, "records")).arg(key)).await?;
        Ok(value.map(Bytes::from))
    }

    async fn records(&self, scope: &QueueName, after: &str, limit: usize) -> Result<Vec<(String, Bytes)>> {
        let mut call = self.prepare(&scripts::RECORDS, scope, vec![("limit", limit.into())], &[]);
        call.add([after.as_bytes()]);
        let (keys, values): (Vec<String>, Values) = call.run().await?;
        Ok(keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?.into()))).collect())
    }

    async fn erase(&self) -> Result<()> {
        self.warden.retired.store(true, Relaxed);
        let keys = self.keys();
        for queue in self.registered(false).await?.into_iter().chain(self.registered(true).await?) {
            self.query::<()>(redis::cmd("UNLINK").arg(keys.of_queue(&queue).collect::<Vec<_>>())).await?;
        }
        self.query(redis::cmd("UNLINK").arg(&[keys.registry(false), keys.registry(true), keys.format()])).await
    }

    fn health(&self) -> Result<()> {
        self.link.health()
    }

    fn wakes(&self) -> broadcast::Receiver<Wake> {
        let receiver = self.warden.wakes.subscribe();
        self.link.check_now();
        receiver
    }
}

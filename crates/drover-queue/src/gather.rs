//! Gathers concurrent pushes, so that they share a sync or a script call. A lone push waits for nobody.

use std::collections::BTreeMap;

use drover_core::QueueName;
use drover_store::{Entry, Pushed};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{Drover, Result, StoreError};

/// A push of this many jobs gains nothing from company, and would hold up the small ones.
const GOES_ALONE: usize = 100;

#[derive(Default)]
pub(crate) struct Gatherer {
    /// `None` while no task is storing pushes.
    waiting: Mutex<Option<Vec<Push>>>,
}

struct Push {
    queue: QueueName,
    entries: Vec<Entry>,
    reply: Reply,
}

type Reply = oneshot::Sender<Result<Vec<Pushed>>>;

impl Drover {
    pub(crate) async fn enqueue_gathered(&self, queue: QueueName, entries: Vec<Entry>) -> Result<Vec<Pushed>> {
        if entries.len() >= GOES_ALONE {
            return self.enqueue(&queue, entries).await;
        }
        let (reply, answer) = oneshot::channel();
        let push = Push { queue, entries, reply };
        let start_storing = || {
            // In a task of its own, since any one caller may go away.
            tokio::spawn(self.clone().store_waiting_pushes());
            Vec::new()
        };
        self.0.gatherer.waiting.lock().get_or_insert_with(start_storing).push(push);
        answer.await.map_err(|_| StoreError::Unavailable("the program is shutting down".into()))?
    }

    async fn store_waiting_pushes(self) {
        while let Some(pushes) = self.take_waiting_pushes() {
            let mut by_queue = BTreeMap::<_, (Vec<Entry>, Vec<(usize, Reply)>)>::new();
            for Push { queue, entries, reply } in pushes {
                let (all, replies) = by_queue.entry(queue).or_default();
                replies.push((entries.len(), reply));
                all.extend(entries);
            }
            join_all(
                by_queue.into_iter().map(|(queue, (entries, replies))| self.store_together(queue, entries, replies)),
            )
            .await;
        }
    }

    fn take_waiting_pushes(&self) -> Option<Vec<Push>> {
        let mut waiting = self.0.gatherer.waiting.lock();
        let pushes = waiting.take().filter(|pushes| !pushes.is_empty());
        *waiting = pushes.as_ref().map(|_| Vec::new());
        pushes
    }

    async fn store_together(&self, queue: QueueName, entries: Vec<Entry>, replies: Vec<(usize, Reply)>) {
        let mut stored = self.enqueue(&queue, entries).await.map(Vec::into_iter);
        for (count, reply) in replies {
            let own = stored.as_mut().map(|pushed| pushed.take(count).collect());
            let _ = reply.send(own.map_err(|error| error.clone()));
        }
    }
}

//! Waiting until the replicas have what a primary has.
//!
//! `WAIT` holds up its connection, so it gets one of its own. But it covers only the writes up to that connection's
//! last, so it follows a fence: a write that leaves nothing behind. That also covers what others wrote before, which
//! is what a repeated push needs.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use redis::InfoDict;
use tokio::sync::Mutex;

use super::Session;
use crate::link::replicas::{Quorum, Replicas};
use crate::link::{Line, hash_tag, refusal};
use crate::{Error, Result};

const WAIT: Duration = Duration::from_secs(1);
/// A full server lets a script write once it has begun with a deletion.
const FENCE: &str = "redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], '') return redis.call('DEL', KEYS[1])";
/// For a fence in another of the server's slots, when the call's own has just begun to move.
const SPARE_TAGS: u32 = 64;

/// Calls that wait at the same time share one `WAIT`.
pub(super) struct Confirmer {
    tickets: AtomicU64,
    latest: Mutex<Round>,
}

struct Round {
    line: Line,
    /// The tickets below this were drawn before its fence was sent.
    covers: u64,
    outcome: Result<()>,
}

impl Confirmer {
    pub fn new(line: Line) -> Self {
        Self { tickets: AtomicU64::new(0), latest: Mutex::new(Round { line, covers: 0, outcome: Ok(()) }) }
    }
}

impl Session {
    /// Fails while too few replicas are there, so that a write need not be made and waited for in vain.
    pub fn can_confirm(&self) -> Result<()> {
        let quorum = *self.quorum.lock();
        if quorum.is_met() { Ok(()) } else { Err(self.unconfirmed(quorum)) }
    }

    /// Returns once the replicas have all that the server has now. It costs a lone server nothing.
    pub async fn confirm(&self, key: &[u8]) -> Result<()> {
        if matches!(*self.quorum.lock(), Quorum { needed: 0, departures: None, .. }) {
            return Ok(());
        }
        let ticket = self.confirmer.tickets.fetch_add(1, SeqCst);
        let mut round = self.confirmer.latest.lock().await;
        if round.covers <= ticket {
            let (covers, reused) = (self.confirmer.tickets.load(SeqCst), round.line.is_open());
            let mut outcome = self.wait(&mut round.line, key).await;
            // Servers and firewalls close connections that have been idle.
            if reused && !round.line.is_open() {
                outcome = self.wait(&mut round.line, key).await;
            }
            (round.covers, round.outcome) = (covers, outcome);
        }
        round.outcome.clone()
    }

    /// Looks afresh at a primary that had no replica: one may have come since, and even have been promoted.
    async fn current_quorum(&self) -> Result<Quorum> {
        let known = *self.quorum.lock();
        let Quorum { needed: 0, departures: Some(before), .. } = known else { return Ok(known) };
        let info = self.query(&redis::cmd("INFO")).await?;
        let present = Replicas::count(&info).max(Replicas::has_newcomer(&info).into());
        if present == 0 && Replicas::departures(&info) <= before {
            return Ok(known);
        }
        self.check_now();
        Ok(Quorum { needed: 1, present, ..known })
    }

    async fn wait(&self, line: &mut Line, key: &[u8]) -> Result<()> {
        self.is_open()?;
        let expected = self.current_quorum().await?;
        let needed = match expected {
            Quorum { needed: 0, .. } => return Ok(()),
            _ if !expected.is_met() => return Err(self.unconfirmed(expected)),
            Quorum { needed, .. } => needed,
        };
        if !line.is_open() {
            self.open_to_same_server(line).await?;
        }
        // Its name starts like the call's key, so that the same ACL rule allows it.
        let prefix = key.split(|byte| *byte == b'{').next().unwrap_or_default();
        let mut spare_tags = (0..SPARE_TAGS).map(|number| number.to_string().into_bytes());
        let mut tag = hash_tag(key);
        loop {
            let (mut fence, mut wait) = (redis::cmd("EVAL"), redis::cmd("WAIT"));
            fence.arg(FENCE).arg(1).arg([prefix, b"{", &tag, b"}:drover-fence"].concat());
            wait.arg(needed).arg(WAIT.as_millis() as u64);
            let [fenced, confirmed] = line.send([fence, wait], WAIT).await?;
            if let Some(spare) = refusal::is_redirection(&fenced).then(|| spare_tags.next()).flatten() {
                tag = spare;
                continue;
            }
            self.read::<()>(fenced)?;
            let quorum = Quorum { present: self.read(confirmed)?, ..expected };
            if quorum.is_met() {
                return Ok(());
            }
            self.check_now();
            return Err(self.unconfirmed(quorum));
        }
    }

    /// The word of another server's replicas would be worth nothing.
    async fn open_to_same_server(&self, line: &mut Line) -> Result<()> {
        let mut question = redis::cmd("INFO");
        question.arg("server");
        let [info] = line.send([question], Duration::ZERO).await?;
        let same = self.read::<InfoDict>(info).and_then(|info| {
            if info.get("run_id") != self.run_id {
                self.end(Error::Unavailable(format!("{} has been restarted or replaced", self.name())));
                self.check_now();
            }
            self.is_open()
        });
        same.inspect_err(|_| line.close())
    }

    fn unconfirmed(&self, Quorum { needed, present, .. }: Quorum) -> Error {
        Error::Unavailable(format!(
            "{} has {present} of the {needed} replica(s) that must confirm a write, so a failover could lose it; \
             bring the replica back, or lower confirm_replicas",
            self.name()
        ))
    }
}

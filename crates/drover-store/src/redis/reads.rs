//! Looking at jobs and counts.

use drover_core::{Counts, JobId, QueueName, State, Time};

use super::wire::{self, Running};
use super::{RedisStore, Values, scripts};
use crate::place::Budget;
use crate::store::{PRIORITIES_SAMPLED, page_of_running};
use crate::{BATCH_JOBS, Cursor, Hold, Limits, Page, Result, Scan, Stats, Stored};

/// The ids on a page, and the cursor that follows it.
type Listed = (Vec<(Cursor, JobId)>, Option<Cursor>);

impl RedisStore {
    pub(super) async fn read_jobs(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<Option<Stored>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut call = self.prepare(&scripts::JOBS, queue, Vec::new(), &[]);
        call.add(ids.iter().map(JobId::packed));
        let (jobs, slots, claims, cancels): (Values, Values, Values, Vec<bool>) = call.run().await?;
        let values = jobs.into_iter().zip(slots).zip(claims.into_iter().zip(cancels));
        let jobs = ids.iter().zip(values).map(|(id, ((job, slot), (claim, cancel_asked)))| {
            // A job that has lost its body still has to be reclaimed, seen and deleted.
            let job = job.or_else(|| (slot.is_some() || claim.is_some()).then(Vec::new))?;
            let mut job = wire::stored(id.clone(), job, slot);
            if let Some(claim) = claim {
                Running::read(&claim).mark(&mut job, cancel_asked);
            }
            Some(job)
        });
        Ok(jobs.collect())
    }

    pub(super) async fn read_page(&self, queue: &QueueName, scan: &Scan) -> Result<Page> {
        let (state, limit) = (scan.state, scan.limit.clamp(1, BATCH_JOBS));
        let (listed, next) = if state == State::Running {
            let key = self.keys().part(queue, state.as_str());
            let claims: Vec<(Vec<u8>, Vec<u8>)> = self.query(redis::cmd("HGETALL").arg(key)).await?;
            let size = |claim| Running::read(claim).place.map_or(0, |place| place.size());
            page_of_running(
                claims.iter().map(|(id, claim)| (JobId::unpack(id), size(claim))),
                scan.after.as_ref(),
                limit,
            )
        } else {
            self.list_places(queue, scan, limit).await?
        };
        let (cursors, ids): (Vec<_>, Vec<_>) = listed.into_iter().unzip();
        let jobs = cursors.into_iter().zip(self.read_jobs(queue, &ids).await?);
        // A job may have moved between the two reads.
        let jobs = jobs.filter_map(|(cursor, job)| Some((cursor, job.filter(|job| job.state == state)?)));
        Ok(Page { jobs: jobs.collect(), next })
    }

    async fn list_places(&self, queue: &QueueName, scan: &Scan, limit: usize) -> Result<Listed> {
        let Scan { state, backwards, ref after, .. } = *scan;
        let settings = vec![("state", (state as u8).into()), ("backwards", backwards.into()), ("limit", limit.into())];
        let (after, start) =
            (after.as_ref().map(|Cursor(after)| after.as_slice()), if backwards { b"+" } else { b"-" });
        let mut call = self.prepare(&scripts::PAGE, queue, settings, &[]);
        call.add([&*after.map_or(start.to_vec(), |after| [b"(", after].concat())]);
        let runs: Vec<Vec<u8>> = call.run().await?;

        let mut entries: Vec<_> = runs.iter().flat_map(|run| wire::entries(state, run)).collect();
        let order = |a: &[u8], b: &[u8]| if backwards { b.cmp(a) } else { a.cmp(b) };
        entries.retain(|entry| after.is_none_or(|after| order(after, entry.bytes).is_lt()));
        entries.sort_by(|a, b| order(a.bytes, b.bytes));
        let (found, mut budget) = (entries.len(), Budget::default());
        let fitting = entries.into_iter().take(limit).take_while(|entry| budget.admits(entry.place.size()));
        let listed: Vec<_> = fitting.map(|entry| (Cursor(entry.bytes.to_vec()), entry.id)).collect();
        let more = listed.len() < found || found == limit;
        let next = listed.last().filter(|_| more).map(|(cursor, _)| cursor.clone());
        Ok((listed, next))
    }

    pub(super) async fn read_stats(&self, queue: &QueueName, limits: Limits) -> Result<Stats> {
        let mut settings = wire::limits(limits);
        settings.push(("priorities", PRIORITIES_SAMPLED.into()));
        let (counts, done, failed, failures_in_a_row, oldest, hold): (
            [u64; 8],
            u64,
            u64,
            u64,
            Option<u64>,
            Option<String>,
        ) = self.prepare(&scripts::STATS, queue, settings, &[]).run().await?;
        let hold = hold.and_then(|hold| serde_json::from_value::<Hold>(hold.into()).ok());
        Ok(Stats { counts: Counts(counts), done, failed, failures_in_a_row, oldest_ready: oldest.map(Time), hold })
    }
}

//! Looking at jobs and counts.

use drover_core::{Counts, JobId, QueueName, State, Time};

use super::wire::{self, Running};
use super::{RedisStore, Values, scripts};
use crate::place::{Budget, Place};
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
        let key = self.keys().part(queue, state.as_str());
        let (listed, next) = if state == State::Running {
            let claims: Vec<(Vec<u8>, Vec<u8>)> = self.query(redis::cmd("HGETALL").arg(key)).await?;
            let size = |claim| Running::read(claim).place.map_or(0, |place| place.size());
            page_of_running(
                claims.iter().map(|(id, claim)| (JobId::unpack(id), size(claim))),
                scan.after.as_ref(),
                limit,
            )
        } else {
            self.list_places(key, scan, limit).await?
        };
        let (cursors, ids): (Vec<_>, Vec<_>) = listed.into_iter().unzip();
        let jobs = cursors.into_iter().zip(self.read_jobs(queue, &ids).await?);
        // A job may have moved between the two reads.
        let jobs = jobs.filter_map(|(cursor, job)| Some((cursor, job.filter(|job| job.state == state)?)));
        Ok(Page { jobs: jobs.collect(), next })
    }

    async fn list_places(&self, key: String, scan: &Scan, limit: usize) -> Result<Listed> {
        let (name, start, end) =
            if scan.backwards { ("ZREVRANGEBYLEX", b"+", "-") } else { ("ZRANGEBYLEX", b"-", "+") };
        let from = scan.after.as_ref().map_or(start.to_vec(), |Cursor(member)| [b"(", member.as_slice()].concat());
        let members: Vec<Vec<u8>> =
            self.query(redis::cmd(name).arg(key).arg(from).arg(end).arg("LIMIT").arg(0).arg(limit)).await?;
        let mut budget = Budget::default();
        let places = members.iter().filter_map(|member| Some((member, Place::split(scan.state, member)?)));
        let listed: Vec<_> = places
            .take_while(|(_, (place, _))| budget.admits(place.size()))
            .map(|(member, (_, id))| (Cursor(member.clone()), JobId::unpack(id)))
            .collect();
        let more = listed.len() < members.len() || members.len() == limit;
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

//! A holder's turn: its heartbeat, the limits, and the claim.

use std::time::Duration;

use drover_core::{Rate, State, Time};

use super::admission::Holds;
use super::memory::{self, Running};
use super::places::read_placed;
use super::reads::read_bytes;
use super::session::Session;
use crate::place::Budget;
use crate::{Ask, Claim, Exchanged, Hold, Limits, Moved, Next, Result, Stored, Turn, Wake};

const MILLISECOND: Duration = Duration::from_millis(1);

/// How many jobs may start now. If none: why, and when that will pass by itself, if it will.
pub(super) type Allowance = Result<usize, (Hold, Option<Time>)>;

impl Session<'_> {
    pub fn exchange(&mut self, turn: &Turn, ask: &Ask) -> Result<Exchanged> {
        let latest = self.queue.turns.get(&turn.holder).copied().unwrap_or(0);
        let (mut moved, mut claimed) = (vec![Moved::Stale; ask.moves.len()], Vec::new());
        let running = self.queue.running.len();
        if turn.number >= latest {
            self.queue.turns.insert(turn.holder, turn.number);
            moved = self.apply(&ask.moves, turn.stamp(), ask.limits)?;
        }
        let freed = self.queue.running.len() < running;
        if turn.number > latest {
            claimed = self.claim(turn, ask)?;
        } else if turn.number == latest {
            claimed = self.claimed_by(turn)?;
        }
        let next = self.next(ask.limits)?;
        if freed && next != Next::OnWake && (ask.limits.concurrency.is_some() || ask.limits.breaker.is_some()) {
            self.wake(Wake::Ready);
        }
        Ok(Exchanged { moved, claimed, next, failures_in_a_row: self.queue.meta.failures_in_a_row })
    }

    fn claim(&mut self, turn: &Turn, ask: &Ask) -> Result<Vec<Stored>> {
        let want = ask.want.min(self.batch).min(self.queue.meta.counts[State::Ready as usize] as usize);
        let Ok(allowed @ 1..) = self.allowance(ask.limits, want)? else { return Ok(Vec::new()) };
        let mut select = self.connection.prepare_cached(
            "SELECT places.job, key, id, coalesce(slots.version, jobs.version), body, story, unique_key, lane
             FROM places CROSS JOIN jobs USING (job) LEFT JOIN slots ON slots.job = places.job
             WHERE key >= ? AND key < ? ORDER BY key",
        )?;
        let mut rows = select.query((&*self.key(State::Ready, &[]), &*self.end_key(State::Ready)))?;
        let (mut claimed, mut taken, mut listed) = (Vec::with_capacity(allowed), Vec::new(), Vec::new());
        let mut budget = Budget::default();
        while claimed.len() < allowed
            && let Some(row) = rows.next()?
            && let (job, place) = read_placed(State::Ready, row)?
            && budget.admits(place.size())
        {
            let id = drover_core::JobId::unpack(&read_bytes(row, 2)?);
            let (body, story) = (read_bytes(row, 4)?, read_bytes(row, 5)?);
            let claim = Some(Claim { holder: turn.holder, ready_since: place.time(), cancel_asked: false });
            claimed.push(Stored { id, state: State::Running, version: turn.stamp(), at: self.now, body, story, claim });
            listed.push((job, row.get::<_, i64>(3)?.cast_unsigned()));
            taken.push((job, place, Holds::read(row, 6)?));
        }
        drop(rows);
        if claimed.is_empty() {
            return Ok(claimed);
        }

        self.leave(taken.iter().map(|(_, place, _)| place))?;
        let (holder, stamp, since) = (turn.holder, turn.stamp(), self.now);
        let row = (self.queue.number, holder.0.cast_signed(), stamp.0.cast_signed(), since.0, memory::encode(&listed));
        self.execute("INSERT INTO claims VALUES (NULL, ?, ?, ?, ?, ?)", row)?;
        let claim = self.connection.last_insert_rowid();
        for (stored, (job, place, holds)) in claimed.iter().zip(taken) {
            self.queue.start(
                stored.id.clone(),
                Running { job, place, holds, claim, holder, stamp, since, cancel_asked: false },
            );
        }
        if self.breaker_is_open(ask.limits) {
            self.queue.meta.trial = Some(claimed[0].id.clone());
        }
        if let Some(rate) = ask.limits.rate {
            self.count_starts(rate, claimed.len())?;
        }
        Ok(claimed)
    }

    /// The jobs that a turn claimed and that are still running, in their order.
    fn claimed_by(&self, turn: &Turn) -> Result<Vec<Stored>> {
        let mut own: Vec<_> = self.queue.running.iter().filter(|(_, running)| running.stamp == turn.stamp()).collect();
        own.sort_by_key(|(_, running)| running.place.as_bytes());
        let jobs = own.into_iter().filter_map(|(id, _)| self.job(id).transpose());
        jobs.map(|job| Ok(Stored { at: self.now, ..job? })).collect()
    }

    fn next(&self, limits: Limits) -> Result<Next> {
        let Some(first) = self.first(State::Ready)? else { return Ok(Next::OnWake) };
        Ok(match self.allowance(limits, 1)? {
            Ok(_) => Next::Now(first.time()),
            Err((_, Some(until))) => Next::In(until.since(self.now)),
            Err((_, None)) => Next::OnWake,
        })
    }

    pub fn allowance(&self, limits: Limits, mut want: usize) -> Result<Allowance> {
        let meta = &self.queue.meta;
        if meta.paused {
            return Ok(Err((Hold::Paused, None)));
        }
        if let Some(breaker) = limits.breaker.filter(|_| self.breaker_is_open(limits)) {
            let until = meta.failed_at + breaker.cooldown.0;
            if meta.trial.as_ref().is_some_and(|trial| self.queue.running.contains_key(trial)) {
                return Ok(Err((Hold::Breaker, None)));
            } else if self.now < until {
                return Ok(Err((Hold::Breaker, Some(until))));
            }
            want = want.min(1);
        }
        if let Some(concurrency) = limits.concurrency {
            match (concurrency as usize).saturating_sub(self.queue.running.len()) {
                0 => return Ok(Err((Hold::Concurrency, None))),
                free => want = want.min(free),
            }
        }
        limits.rate.map_or(Ok(Ok(want)), |rate| self.rate_allowance(rate, want))
    }

    fn breaker_is_open(&self, limits: Limits) -> bool {
        limits.breaker.is_some_and(|breaker| self.queue.meta.failures_in_a_row >= breaker.failures.into())
    }

    /// A start may follow the one `rate.starts` before it once that has left the window.
    fn rate_allowance(&self, rate: Rate, want: usize) -> Result<Allowance> {
        let first = self.queue.meta.starts.cast_signed() + 1 - i64::from(rate.starts);
        let select = "SELECT number, at FROM starts WHERE queue = ? AND number >= ? AND number < ? AND at >= ?
                      ORDER BY number LIMIT 1";
        let want = want.min(rate.starts as usize);
        let window = (self.queue.number, first, first + want as i64, (self.now - rate.per).0);
        Ok(match self.select_one(select, window, |row| <(i64, u64)>::try_from(row))? {
            None => Ok(want),
            Some((number, at)) if number == first => Err((Hold::Rate, Some(Time(at) + rate.per + MILLISECOND))),
            Some((number, _)) => Ok((number - first) as usize),
        })
    }

    fn count_starts(&mut self, rate: Rate, count: usize) -> Result<()> {
        for _ in 0..count {
            self.queue.meta.starts += 1;
            self.execute(
                "INSERT INTO starts VALUES (?, ?, ?)",
                (self.queue.number, self.queue.meta.starts, self.now.0),
            )?;
        }
        let forgotten = self.queue.meta.starts.saturating_sub(rate.starts.into());
        self.execute("DELETE FROM starts WHERE queue = ? AND number <= ?", (self.queue.number, forgotten)).map(|_| ())
    }

    pub fn set_paused(&mut self, paused: bool) {
        self.queue.meta.paused = paused;
        if !paused {
            self.queue.meta.failures_in_a_row = 0;
            self.wake(Wake::Ready);
        }
    }
}

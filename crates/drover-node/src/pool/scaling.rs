//! Sizing a pool between `min` and `max`. It grows while jobs wait, and a worker leaves only after idling for long.

use std::time::{Duration, Instant};

use drover::Pool;
use drover_core::Span;
use drover_supervisor::{Member, Phase};

use super::PoolSettings;
use crate::crew::Crew;

const DEFAULT_TARGET_WAIT: Span = Span::secs(1);
const DEFAULT_IDLE_TIMEOUT: Span = Span::secs(60);
const SHORTEST_TICK: Duration = Duration::from_millis(20);
const LONGEST_TICK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Policy {
    min: usize,
    max: usize,
    target_wait: Duration,
    idle_timeout: Duration,
}

#[derive(Debug, PartialEq, Eq)]
enum Change {
    Grow(usize),
    Dismiss(Vec<usize>),
}

impl Policy {
    /// `wait` is how long the first job in line has waited, if there is one that another worker could start.
    fn decide(self, members: &[Member], size: usize, wait: Option<Duration>, now: Instant) -> Option<Change> {
        let Some(wait) = wait else {
            let is_idle = |member: &&Member| {
                member.phase != Phase::Stopping
                    && member.activity.is_none()
                    && now - member.active_at >= self.idle_timeout
            };
            let idle = members.iter().rev().filter(is_idle).take(size.saturating_sub(self.min));
            let idle: Vec<_> = idle.map(|member| member.index).collect();
            return (!idle.is_empty()).then_some(Change::Dismiss(idle));
        };
        // The last step has to show what it is worth first, and more workers are no help while they cannot boot.
        let is_unsettled = members
            .iter()
            .any(|member| member.trouble.is_some() || (member.phase == Phase::Starting && member.restarts == 0));
        let is_behind = size == 0 || (wait >= self.target_wait && !is_unsettled);
        (is_behind && size < self.max).then(|| Change::Grow((size * 2).clamp(1, self.max)))
    }
}

/// Runs until the crew's size has been fixed.
pub(crate) async fn steer(crew: &Crew, settings: &PoolSettings, pool: &Pool) {
    let target_wait = settings.target_wait.unwrap_or(DEFAULT_TARGET_WAIT).0;
    let idle_timeout = settings.idle_timeout.unwrap_or(DEFAULT_IDLE_TIMEOUT).0;
    let tick = |span: Duration| tokio::time::sleep((span / 4).clamp(SHORTEST_TICK, LONGEST_TICK));
    let (name, herd, mut backlog) = (&crew.recipe.name, &crew.herd, pool.backlog());
    loop {
        let wait = pool.load().await.wait;
        let (min, max) = crew.bounds();
        if min == max {
            return;
        }
        match (Policy { min, max, target_wait, idle_timeout }).decide(
            &herd.members(),
            herd.size(),
            wait,
            Instant::now(),
        ) {
            Some(Change::Grow(size)) => {
                tracing::info!(name, "jobs are waiting; growing to {size}");
                crew.boot(size);
            }
            Some(Change::Dismiss(idle)) => {
                idle.into_iter().for_each(|index| herd.dismiss(index));
                tracing::info!(name, "workers are idle; shrinking to {}", herd.size());
            }
            None => {}
        }
        if herd.size() > 0 {
            tick(target_wait.min(idle_timeout)).await;
        }
        tokio::select! {
            waited = backlog.wait_for(|has_jobs| *has_jobs) => if waited.is_err() {
                return;
            },
            () = tick(idle_timeout), if herd.size() > min => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const POLICY: Policy = Policy { min: 1, max: 5, target_wait: SECOND, idle_timeout: Duration::from_secs(60) };

    fn members(count: usize) -> Vec<Member> {
        let (phase, active_at) = (Phase::Running, Instant::now());
        let member =
            |index| Member { index, phase, restarts: 0, process: None, activity: None, active_at, trouble: None };
        (0..count).map(member).collect()
    }

    fn decide(members: &[Member], wait: Option<Duration>, later: u32) -> Option<Change> {
        POLICY.decide(members, members.len(), wait, Instant::now() + SECOND * later)
    }

    #[test]
    fn it_doubles_while_jobs_wait_too_long() {
        assert_eq!(decide(&members(0), Some(Duration::ZERO), 0), Some(Change::Grow(1)));
        assert_eq!(decide(&members(2), Some(SECOND / 2), 0), None);
        assert_eq!(decide(&members(2), Some(SECOND), 0), Some(Change::Grow(4)));
        assert_eq!(decide(&members(4), Some(SECOND), 0), Some(Change::Grow(5)));
        assert_eq!(decide(&members(5), Some(SECOND), 600), None);
    }

    #[test]
    fn it_does_not_grow_while_workers_boot_or_fail_to() {
        let mut booting = members(2);
        booting[1].phase = Phase::Starting;
        let mut failing = members(2);
        failing[0].trouble = Some("no database".into());
        assert_eq!([booting, failing].map(|members| decide(&members, Some(SECOND), 0)), [None, None]);
    }

    #[test]
    fn only_long_idle_workers_above_the_minimum_leave() {
        let mut members = members(3);
        assert_eq!(decide(&members, None, 59), None);
        assert_eq!(decide(&members, None, 61), Some(Change::Dismiss(vec![2, 1])));
        members[2].activity = Some("a long job".into());
        assert_eq!(decide(&members, None, 61), Some(Change::Dismiss(vec![1, 0])));
    }
}

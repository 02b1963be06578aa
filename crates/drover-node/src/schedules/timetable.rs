//! Decides what a group of schedules fires, from their cursors and the time. Nothing here does I/O.

use std::sync::Arc;
use std::time::Instant;

use drover_core::Time;
use serde::{Deserialize, Serialize};

use super::controls::{Control, Controls};
use super::ledger::Entries;
use super::mishap::Mishap;
use super::rule::{CLOCK_SLACK, Owed};
use super::{Overlap, Schedule};

/// What one store call takes.
const MOST_JOBS: usize = 1_000;
const MOST_BYTES: usize = 4 << 20;

/// How far a schedule has got.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// Every tick up to here has been dealt with.
    through: Time,
    /// The fingerprint of the rule that it was written for.
    rule: u32,
    /// Stands for the node that wrote it, which removes it when it no longer has the schedule.
    pub writer: u32,
}

/// Schedules whose cursors are kept together.
pub(super) struct Timetable {
    entries: Vec<Entry>,
    writer: u32,
    loaded: Instant,
}

struct Entry {
    schedule: Arc<Schedule>,
    fingerprint: u32,
    /// When to look at it again.
    next: Time,
    /// Its cursor when last seen, which stands in if the store has lost it.
    through: Option<Time>,
    /// Whether a failure to push has been reported.
    stuck: bool,
}

/// What is owed by each entry that was looked at. It takes effect if the cursors can be saved.
pub(super) struct Plan(Vec<(usize, Owed)>);

impl Timetable {
    pub fn new(schedules: impl IntoIterator<Item = Arc<Schedule>>, writer: u32) -> Self {
        let entry = |schedule: Arc<Schedule>| Entry {
            fingerprint: schedule.rule.fingerprint(),
            schedule,
            next: Time(0),
            through: None,
            stuck: false,
        };
        Self { entries: schedules.into_iter().map(entry).collect(), writer, loaded: Instant::now() }
    }

    pub fn schedules(&self) -> impl Iterator<Item = &Arc<Schedule>> {
        self.entries.iter().map(|entry| &entry.schedule)
    }

    pub fn next(&self) -> Time {
        self.entries.iter().map(|entry| entry.next).min().unwrap_or(Time::MAX)
    }

    /// Makes every schedule due for another look.
    pub fn reconsider(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.next = Time(0));
    }

    /// Moves the cursors of the schedules that are due, for as many ticks as fit one store call.
    pub fn plan(&self, cursors: &mut Entries<Cursor>, controls: &Controls, now: Time) -> Plan {
        let (mut plan, mut jobs, mut bytes) = (Vec::new(), 0, 0);
        for (index, entry) in self.entries.iter().enumerate().filter(|(_, entry)| entry.next <= now) {
            let (name, size) = (&entry.schedule.name, entry.schedule.job.payload.as_bytes().len());
            let room = (MOST_JOBS - jobs).min(MOST_BYTES.saturating_sub(bytes).div_ceil(size));
            if room == 0 {
                break;
            }
            let (saved, control) = (cursors.get(name).copied(), controls.get(name).copied().unwrap_or_default());
            let owed = entry.owed(entry.start(saved, control, now - self.loaded.elapsed(), now), control, now, room);
            let is_saved = saved.is_some_and(|saved| (saved.through, saved.rule) == (owed.through, entry.fingerprint));
            if !is_saved && !control.paused {
                cursors.insert(
                    name.clone(),
                    Cursor { through: owed.through, rule: entry.fingerprint, writer: self.writer },
                );
            }
            (jobs, bytes) = (jobs + owed.ticks.len(), bytes + owed.ticks.len() * size);
            plan.push((index, owed));
        }
        Plan(plan)
    }

    pub fn ticks<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = (&'a Arc<Schedule>, Time)> {
        plan.0.iter().flat_map(|(index, owed)| owed.ticks.iter().map(|tick| (&self.entries[*index].schedule, *tick)))
    }

    pub fn commit(&mut self, plan: Plan) {
        for (index, owed) in plan.0 {
            let entry = &mut self.entries[index];
            (entry.next, entry.through, entry.stuck) = (owed.next, Some(owed.through), false);
            owed.missed.inspect(|first| Mishap::Missed(*first).report(&entry.schedule));
        }
    }

    /// Tells of the ticks that `error` is holding up. A schedule that has only just been loaded may have none.
    pub fn hold(&mut self, error: &drover::Error, controls: Option<&Controls>, now: Time) {
        let loaded = now - self.loaded.elapsed();
        for entry in self.entries.iter_mut().filter(|entry| entry.next <= now && !entry.stuck) {
            let control = controls.and_then(|controls| controls.get(&entry.schedule.name));
            let has_tick = entry.schedule.rule.after(entry.through.unwrap_or(loaded)) <= now;
            if has_tick && !control.is_some_and(|control| control.paused) {
                entry.stuck = true;
                Mishap::Unpushed(error).report(&entry.schedule);
            }
        }
    }
}

impl Entry {
    /// The time after which its ticks count. A new or edited rule counts from when this node took it up, and also
    /// heeds the old rule's cursor, so that a tick which both have fires once while nodes differ.
    fn start(&self, saved: Option<Cursor>, control: Control, loaded: Time, now: Time) -> Time {
        let own = self.through.unwrap_or(loaded);
        let start = match saved {
            Some(saved) if saved.rule == self.fingerprint => saved.through,
            Some(saved) => saved.through.max(own),
            None => own,
        };
        // A resume that seems still to come was before the clock was set back.
        if control.resumed_at <= now + CLOCK_SLACK { start.max(control.resumed_at) } else { start }
    }

    fn owed(&self, start: Time, control: Control, now: Time, room: usize) -> Owed {
        let Schedule { rule, missed, overlap, .. } = &*self.schedule;
        if control.paused {
            return Owed { ticks: Vec::new(), missed: None, through: now, next: rule.after(now) };
        }
        if *overlap == Overlap::Allow {
            return rule.owed(start, now, *missed, room);
        }
        let mut owed = rule.owed(start, now, *missed, usize::MAX);
        owed.ticks = owed.ticks.pop().into_iter().collect();
        owed
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    /// A node with one schedule.
    fn node(rule: &str) -> Timetable {
        let settings = toml::from_str(&format!("type = 'a'\noverlap = 'allow'\n{rule}")).unwrap();
        Timetable::new([Arc::new(Schedule::new("x", settings, &TimeZone::UTC, 100).unwrap())], 0)
    }

    /// Looks half a second after `second`, and returns the seconds of the ticks that fire.
    fn fire(node: &mut Timetable, cursors: &mut Entries<Cursor>, control: Control, second: u64) -> Vec<u64> {
        let plan = node.plan(cursors, &[("x".into(), control)].into(), Time(second * 1000 + 500));
        let ticks = node.ticks(&plan).map(|(_, tick)| tick.0 / 1000).collect();
        node.commit(plan);
        ticks
    }

    #[test]
    fn nodes_that_differ_on_a_rule_fire_each_tick_of_either_once() {
        let (mut nodes, mut cursors) = ([node("every = 20"), node("every = 30")], Entries::new());
        let mut fired = Vec::new();
        for second in 605..=720 {
            nodes.reverse();
            nodes.iter_mut().for_each(|node| fired.extend(fire(node, &mut cursors, Control::default(), second)));
        }
        assert_eq!(fired, [620, 630, 640, 660, 680, 690, 700, 720]);
    }

    #[test]
    fn only_a_rule_that_was_there_before_catches_up() {
        for (rule, expected) in [("every = 100", vec![900]), ("every = 50", vec![])] {
            let mut cursors = Entries::new();
            assert!(fire(&mut node("every = 100"), &mut cursors, Control::default(), 110).is_empty());
            assert_eq!(fire(&mut node(rule), &mut cursors, Control::default(), 980), expected);
        }
    }

    #[test]
    fn ticks_in_a_pause_are_not_owed_even_if_no_node_saw_it() {
        let (mut node, mut cursors) = (node("every = 10"), Entries::new());
        fire(&mut node, &mut cursors, Control::default(), 101);
        assert!(fire(&mut node, &mut cursors, Control { paused: true, ..Control::default() }, 110).is_empty());
        assert_eq!(
            fire(&mut node, &mut cursors, Control { resumed_at: Time(135_000), ..Control::default() }, 140),
            [140]
        );
    }

    #[test]
    fn a_store_that_has_lost_its_cursors_repeats_and_loses_no_tick() {
        let mut node = node("every = 10");
        fire(&mut node, &mut Entries::new(), Control::default(), 101);
        assert_eq!(fire(&mut node, &mut Entries::new(), Control::default(), 110), [110]);
        assert_eq!(fire(&mut node, &mut Entries::new(), Control::default(), 130), [120, 130]);
    }
}

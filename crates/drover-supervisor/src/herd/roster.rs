//! The decisions about a herd: which places are filled, who is stopped, and how long a restart waits.

use std::collections::BTreeMap;
use std::time::Duration;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const EARLY_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Waiting to be started again.
    Backoff,
    Starting,
    Running,
    Stopping,
}

/// What a child's end means for its successor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It was asked to stop, or chose to.
    Planned,
    /// It chose to stop, so soon that restarting it at once would spin.
    Early,
    /// It crashed after working well, so the next should work too.
    Mishap,
    /// It crashed young. Each of these in a row doubles the wait.
    Failure,
}

/// Children are named by the index of their place.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Resize(usize),
    /// Stop this one and give up its place.
    Dismiss(usize),
    /// Stop this one now, and start another.
    Replace(usize),
    /// Replace this one at a time when all the others are running.
    Worn(usize),
    Due(usize),
    Ready(usize),
    Ended(usize, Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Start { index: usize, after: Duration },
    Stop(usize),
}

#[derive(Debug)]
pub(super) struct Place {
    pub phase: Phase,
    pub restarts: u32,
    pub leaving: bool,
    failures: u32,
    worn: bool,
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    places: BTreeMap<usize, Place>,
}

impl Roster {
    pub fn places(&self) -> &BTreeMap<usize, Place> {
        &self.places
    }

    /// How many children are meant to be running.
    pub fn size(&self) -> usize {
        self.places.values().filter(|place| !place.leaving).count()
    }

    pub fn handle(&mut self, event: Event) -> Vec<Action> {
        let mut actions = match event {
            Event::Resize(size) => self.resize(size),
            Event::Dismiss(index) => self.dismiss(index).into_iter().collect(),
            Event::Replace(index) => self.stop(index).into_iter().collect(),
            Event::Ended(index, ending) => self.refill(index, ending).into_iter().collect(),
            Event::Worn(index) => self.change(index, Phase::Running, |place| place.worn = true),
            Event::Due(index) => self.change(index, Phase::Backoff, |place| place.phase = Phase::Starting),
            Event::Ready(index) => self.change(index, Phase::Starting, |place| place.phase = Phase::Running),
        };
        actions.extend(self.recycle_next());
        actions
    }

    fn change(&mut self, index: usize, only_in: Phase, change: impl FnOnce(&mut Place)) -> Vec<Action> {
        if let Some(place) = self.places.get_mut(&index).filter(|place| place.phase == only_in) {
            change(place);
        }
        Vec::new()
    }

    fn resize(&mut self, size: usize) -> Vec<Action> {
        let staying = self.places.iter().filter(|(_, place)| !place.leaving);
        let surplus: Vec<usize> = staying.map(|(index, _)| *index).skip(size).collect();
        let mut actions: Vec<Action> = surplus.into_iter().filter_map(|index| self.dismiss(index)).collect();

        let open = (0..).filter(|index| self.places.get(index).is_none_or(|place| place.leaving));
        for index in open.take(size - self.size()).collect::<Vec<_>>() {
            // A child that is still on its way out keeps its index, and is succeeded when it has gone.
            self.places.entry(index).and_modify(|place| place.leaving = false).or_insert_with(|| {
                actions.push(Action::Start { index, after: Duration::ZERO });
                Place { phase: Phase::Starting, restarts: 0, leaving: false, failures: 0, worn: false }
            });
        }
        actions
    }

    fn dismiss(&mut self, index: usize) -> Option<Action> {
        self.places.get_mut(&index)?.leaving = true;
        self.stop(index)
    }

    fn stop(&mut self, index: usize) -> Option<Action> {
        let place = self.places.get_mut(&index).filter(|place| place.phase != Phase::Stopping)?;
        place.phase = Phase::Stopping;
        Some(Action::Stop(index))
    }

    fn refill(&mut self, index: usize, ending: Ending) -> Option<Action> {
        let old = self.places.remove(&index).filter(|place| !place.leaving)?;
        let (phase, failures, after) = match ending {
            Ending::Planned | Ending::Mishap => (Phase::Starting, 0, Duration::ZERO),
            Ending::Early => (Phase::Backoff, 0, EARLY_DELAY),
            Ending::Failure => {
                let delay = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(old.failures)).min(LONGEST_DELAY);
                (Phase::Backoff, old.failures.saturating_add(1), delay)
            }
        };
        self.places.insert(index, Place { phase, failures, restarts: old.restarts + 1, leaving: false, worn: false });
        Some(Action::Start { index, after })
    }

    /// A worn child waits until the others can cover for it. A tenth of a large herd may be away at once.
    fn recycle_next(&mut self) -> Option<Action> {
        let (index, _) = self.places.iter().find(|(_, place)| place.worn && place.phase == Phase::Running)?;
        let away = self.places.values().filter(|place| !place.leaving && place.phase != Phase::Running).count();
        if away < (self.size() / 10).max(1) { self.stop(*index) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(index: usize) -> Action {
        Action::Start { index, after: Duration::ZERO }
    }

    fn running(size: usize) -> Roster {
        let mut roster = Roster::default();
        assert_eq!(roster.handle(Event::Resize(size)), (0..size).map(start).collect::<Vec<_>>());
        (0..size).for_each(|index| assert_eq!(roster.handle(Event::Ready(index)), []));
        roster
    }

    fn delay_after(roster: &mut Roster, ending: Ending) -> u128 {
        match roster.handle(Event::Ended(0, ending))[..] {
            [Action::Start { index: 0, after }] => after.as_millis(),
            ref other => panic!("expected a restart, got {other:?}"),
        }
    }

    #[test]
    fn delays_double_up_to_a_cap_and_never_give_up() {
        let mut roster = running(1);
        let delays: Vec<_> = (0..100).map(|_| delay_after(&mut roster, Ending::Failure)).collect();
        assert_eq!(delays[..4], [100, 200, 400, 800]);
        assert_eq!(delays[9..], [30_000; 91]);
    }

    #[test]
    fn a_child_that_worked_is_replaced_at_once_and_resets_the_delay() {
        for ending in [Ending::Planned, Ending::Mishap] {
            let mut roster = running(1);
            let delays = [Ending::Failure, Ending::Failure, ending, Ending::Failure];
            assert_eq!(delays.map(|ending| delay_after(&mut roster, ending)), [100, 200, 0, 100]);
        }
    }

    #[test]
    fn shrinking_stops_the_highest_indexes_for_good() {
        let mut roster = running(3);
        assert_eq!(roster.handle(Event::Resize(1)), [Action::Stop(1), Action::Stop(2)]);
        assert_eq!(roster.handle(Event::Ended(2, Ending::Failure)), []);
        assert_eq!(roster.size(), 1);
    }

    #[test]
    fn an_index_is_never_held_by_two_children() {
        let mut roster = running(2);
        roster.handle(Event::Resize(1));
        assert_eq!(roster.handle(Event::Resize(3)), [start(2)]);
        assert_eq!(roster.handle(Event::Ended(1, Ending::Planned)), [start(1)]);
    }

    #[test]
    fn growing_fills_the_place_of_a_dismissed_child() {
        let mut roster = running(3);
        assert_eq!(roster.handle(Event::Dismiss(1)), [Action::Stop(1)]);
        roster.handle(Event::Ended(1, Ending::Planned));
        assert_eq!(roster.handle(Event::Resize(3)), [start(1)]);
    }

    #[test]
    fn worn_children_take_turns() {
        let mut roster = running(2);
        assert_eq!(roster.handle(Event::Worn(0)), [Action::Stop(0)]);
        assert_eq!(roster.handle(Event::Worn(1)), []);
        assert_eq!(roster.handle(Event::Ended(0, Ending::Planned)), [start(0)]);
        assert_eq!(roster.handle(Event::Ready(0)), [Action::Stop(1)]);
    }
}

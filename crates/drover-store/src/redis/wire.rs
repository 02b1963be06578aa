//! The bytes that go to the scripts and come back from them.

use bytes::{BufMut, Bytes};
use drover_core::{JobId, State, Time};
use serde::Serializer;

use crate::place::{Place, read_number};
use crate::{Admission, Claim, Due, Enqueue, Holder, Limits, Move, Moved, Stamp, Stored, To};

/// A call's settings, which a script sees as `call`. Times are in milliseconds.
pub(super) type Settings = Vec<(&'static str, serde_json::Value)>;

pub(super) fn settings(settings: &Settings) -> Vec<u8> {
    let mut json = Vec::with_capacity(256);
    let fields = settings.iter().map(|(name, value)| (name, value));
    serde_json::Serializer::new(&mut json).collect_map(fields).expect("names and JSON values can be written");
    json
}

pub(super) fn limits(limits: Limits) -> Settings {
    let mut settings = vec![("lane_concurrency", limits.lane_concurrency.into())];
    settings.extend(limits.concurrency.map(|concurrency| ("concurrency", concurrency.into())));
    if let Some(rate) = limits.rate {
        settings.extend([("rate_starts", rate.starts.into()), ("rate_per", millis(rate.per))]);
    }
    if let Some(breaker) = limits.breaker {
        settings
            .extend([("breaker_failures", breaker.failures.into()), ("breaker_cooldown", millis(breaker.cooldown.0))]);
    }
    settings
}

pub(super) fn millis(duration: std::time::Duration) -> serde_json::Value {
    (Time(0) + duration).0.into()
}

fn put_long(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_u32(bytes.len() as u32);
    out.put_slice(bytes);
}

fn put_admission(out: &mut Vec<u8>, admission: &Admission) {
    out.put_u16(admission.precedence.0);
    out.put_u8(matches!(admission.due, Due::In(_)).into());
    out.put_uint(admission.due.at(Time(0)).0, 6);
    for key in [&admission.unique, &admission.lane] {
        let key = key.as_deref().unwrap_or_default();
        out.put_u8(key.len() as u8);
        out.put_slice(key.as_bytes());
    }
}

/// All of an enqueue but the ids and the bodies.
pub(super) fn enqueue(call: &Enqueue) -> Vec<u8> {
    let mut out = Vec::with_capacity(32 + call.entries.len() * 16);
    let guard = call.guard.as_ref();
    put_long(&mut out, guard.map_or(&[], |guard| guard.key.as_bytes()));
    for value in [guard.and_then(|guard| guard.expect.as_deref()), guard.and_then(|guard| guard.value.as_deref())] {
        out.put_u8(value.is_some().into());
        put_long(&mut out, value.unwrap_or_default());
    }
    out.put_u32(call.follow_ups.len() as u32);
    out.put_u16(call.unless_there.len() as u16);
    call.unless_there.iter().for_each(|id| put_long(&mut out, id.packed()));
    call.follow_ups.iter().for_each(|content| put_long(&mut out, content));
    for alike in
        call.entries.chunk_by(|a, b| (a.arrives_as, &a.story, &a.admission) == (b.arrives_as, &b.story, &b.admission))
    {
        let entry = &alike[0];
        out.put_u16(alike.len() as u16);
        out.put_u8(entry.arrives_as.unwrap_or(State::Ready) as u8);
        put_long(&mut out, &entry.story);
        put_admission(&mut out, &entry.admission);
    }
    out
}

/// All of the moves but their ids.
pub(super) fn moves(moves: &[Move]) -> Vec<u8> {
    let mut out = Vec::with_capacity(moves.iter().map(|change| 24 + change.story.len()).sum());
    for change in moves {
        let (to, state) = match change.to {
            To::Stay => (0, State::Running),
            To::Cancelling => (1, State::Running),
            To::Back => (2, State::Ready),
            To::Later { state, .. } => (3, state),
            To::Ended(state) => (4, state),
            To::Removed => (5, State::Ready),
            To::Admitted(_) => (6, State::Ready),
        };
        out.put_slice(&[to, state as u8, change.failed.into()]);
        out.put_u64(change.expect.0);
        out.put_u32((change.body_size + change.story.len()) as u32);
        out.put_u16(change.follow_ups.len() as u16);
        put_long(&mut out, &change.story);
        match &change.to {
            &To::Later { wait, precedence, .. } => {
                put_admission(&mut out, &Admission { precedence, due: Due::In(wait), unique: None, lane: None });
            }
            To::Admitted(admission) => put_admission(&mut out, admission),
            _ => {}
        }
        change.follow_ups.iter().for_each(|content| put_long(&mut out, content));
    }
    out
}

/// A move that was not simply applied: its index, the reason, and an id for the reason that has one.
pub(super) type Exception = (usize, u8, Vec<u8>);

pub(super) fn moved(count: usize, exceptions: Vec<Exception>) -> Vec<Moved> {
    let mut moved = vec![Moved::Applied; count];
    for (index, reason, id) in exceptions {
        moved[index] = match reason {
            2 => Moved::Missing,
            3 => Moved::CancelAsked,
            4 => Moved::KeyHeld(JobId::unpack(&id)),
            _ => Moved::Stale,
        };
    }
    moved
}

/// A job in a state's sorted set.
pub(super) struct Entry<'a> {
    pub bytes: &'a [u8],
    pub place: Place,
    pub id: JobId,
}

/// The entries of a member, as `lua/runs.lua` describes them.
pub(super) fn entries(state: State, mut run: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let (place, rest) = Place::split(state, run)?;
        let (length, rest) = rest.split_first()?;
        let (id, rest) = rest.split_at_checked((*length).into())?;
        Some(Entry { bytes: run.split_off(..run.len() - rest.len())?, place, id: JobId::unpack(id) })
    })
}

/// A value of the `jobs` or the `slots` hash.
struct Slot {
    /// `None` if it is damaged. The content is then the whole value, which will not pass its checksum.
    header: Option<(Place, Stamp)>,
    content: Bytes,
}

impl Slot {
    fn read(value: Vec<u8>) -> Self {
        let value = Bytes::from(value);
        let parsed = value.split_first_chunk::<11>().and_then(|(prefix, rest)| {
            let (place, content) = Place::split(State::from_number(prefix[0])?, rest)?;
            let whole = place.state != State::Running && read_number(&prefix[9..]) == place.as_bytes().len() as u64;
            whole.then(|| ((place, Stamp(read_number(&prefix[1..9]))), value.len() - content.len()))
        });
        match parsed {
            Some((header, length)) => Self { header: Some(header), content: value.slice(length..) },
            None => Self { header: None, content: value },
        }
    }
}

/// A job from its two values, as if it were not running.
pub(super) fn stored(id: JobId, job: Vec<u8>, slot: Option<Vec<u8>>) -> Stored {
    let Slot { header, content: body } = Slot::read(job);
    let Slot { header, content: story } = slot.map_or(Slot { header, content: Bytes::new() }, Slot::read);
    let (state, at, version) = header
        .map_or((State::Ready, Time(0), Stamp::default()), |(place, version)| (place.state, place.time(), version));
    Stored { id, state, version, at, body, story, claim: None }
}

/// A value of the `running` hash.
pub(super) struct Running {
    pub stamp: Stamp,
    pub holder: Holder,
    pub since: Time,
    /// Where the largest job of its claim stood among the ready ones.
    pub place: Option<Place>,
}

impl Running {
    pub fn read(value: &[u8]) -> Self {
        let number = |range| value.get(range).map_or(0, read_number);
        let place = value.get(22..).and_then(|member| Place::split(State::Ready, member)).map(|(place, _)| place);
        Self { stamp: Stamp(number(0..8)), holder: Holder(number(8..16)), since: Time(number(16..22)), place }
    }

    pub fn mark(&self, job: &mut Stored, cancel_asked: bool) {
        job.claim = Some(Claim { holder: self.holder, ready_since: job.at, cancel_asked });
        (job.state, job.version, job.at) = (State::Running, self.stamp, self.since);
    }
}

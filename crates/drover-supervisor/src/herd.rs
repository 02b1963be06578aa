//! A number of like children, kept alive. [`roster`] decides; this module carries its decisions out.

mod roster;

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use roster::{Action, Event, Roster};
pub use roster::{Ending, Phase};

/// Looks after one child at a time, from its start to its end.
pub trait Keeper: Sized + Send + Sync + 'static {
    /// What can be sent to a child with [`Herd::tell`].
    type Message: Send + 'static;

    /// Starts a child, tells `post` how it is doing, obeys the post's requests, and returns when it has gone.
    fn keep(&self, post: &mut Post<Self>) -> impl Future<Output = Departure> + Send;
}

pub enum Request<M> {
    /// Stop gently.
    Stop,
    /// End at once, for this reason.
    Kill(String),
    Message(M),
}

/// How a child's life ended.
#[derive(Clone, Debug)]
pub struct Departure {
    pub ending: Ending,
    pub reason: String,
}

impl Departure {
    pub fn planned() -> Self {
        Self { ending: Ending::Planned, reason: String::new() }
    }
}

/// One place in a herd, as it is now.
#[derive(Clone, Debug)]
pub struct Member {
    pub index: usize,
    pub phase: Phase,
    pub restarts: u32,
    /// The child's pid, and when it was started.
    pub process: Option<(u32, Instant)>,
    /// What its keeper says it is doing.
    pub activity: Option<String>,
    /// When a child in this place last had something to do, or else when the place was made.
    pub active_at: Instant,
    /// Why the last child in this place failed, until one is running again.
    pub trouble: Option<String>,
}

struct Occupant<M> {
    requests: mpsc::UnboundedSender<Request<M>>,
    process: Option<(u32, Instant)>,
    activity: String,
    active_at: Instant,
    trouble: Option<String>,
}

struct State<M> {
    roster: Roster,
    occupants: HashMap<usize, Occupant<M>>,
}

/// Its children run until it is resized to nothing.
pub struct Herd<K: Keeper> {
    keeper: K,
    state: Mutex<State<K::Message>>,
    changes: watch::Sender<()>,
}

impl<K: Keeper> Herd<K> {
    /// An empty herd.
    pub fn new(keeper: K) -> Arc<Self> {
        let state = Mutex::new(State { roster: Roster::default(), occupants: HashMap::new() });
        Arc::new(Self { keeper, state, changes: watch::Sender::new(()) })
    }

    pub fn keeper(&self) -> &K {
        &self.keeper
    }

    /// How many children are meant to be running.
    pub fn size(&self) -> usize {
        self.state.lock().roster.size()
    }

    pub fn resize(self: &Arc<Self>, size: usize) {
        self.handle(Event::Resize(size));
    }

    /// Stops a child and gives up its place.
    pub fn dismiss(self: &Arc<Self>, index: usize) {
        self.handle(Event::Dismiss(index));
    }

    /// Stops a child gently; another follows it.
    pub fn replace(self: &Arc<Self>, index: usize) {
        self.handle(Event::Replace(index));
    }

    /// Replaces a child as soon as the others can cover for it.
    pub fn recycle(self: &Arc<Self>, index: usize) {
        self.handle(Event::Worn(index));
    }

    pub fn kill(&self, index: usize, reason: &str) {
        self.request(index, Request::Kill(reason.to_owned()));
    }

    /// The message is dropped if the place is empty.
    pub fn tell(&self, index: usize, message: K::Message) {
        self.request(index, Request::Message(message));
    }

    pub fn members(&self) -> Vec<Member> {
        let state = self.state.lock();
        let members = state.roster.places().iter().filter_map(|(index, place)| {
            let occupant = state.occupants.get(index)?;
            Some(Member {
                index: *index,
                phase: place.phase,
                restarts: place.restarts,
                process: occupant.process,
                activity: Some(occupant.activity.clone()).filter(|activity| !activity.is_empty()),
                active_at: occupant.active_at,
                trouble: occupant.trouble.clone(),
            })
        });
        members.collect()
    }

    /// Waits until `found` finds something in the members.
    pub async fn until<T>(&self, found: impl Fn(&[Member]) -> Option<T>) -> T {
        let mut changes = self.changes.subscribe();
        loop {
            if let Some(value) = found(&self.members()) {
                return value;
            }
            // The sender is a field of `self`, so it cannot have gone.
            let _ = changes.changed().await;
        }
    }

    fn request(&self, index: usize, request: Request<K::Message>) {
        if let Some(occupant) = self.state.lock().occupants.get(&index) {
            let _ = occupant.requests.send(request);
        }
    }

    fn update(&self, index: usize, change: impl FnOnce(&mut Occupant<K::Message>)) {
        if let Some(occupant) = self.state.lock().occupants.get_mut(&index) {
            change(occupant);
        }
    }

    fn handle(self: &Arc<Self>, event: Event) {
        let State { roster, occupants } = &mut *self.state.lock();
        for action in roster.handle(event) {
            match action {
                Action::Stop(index) => drop(occupants[&index].requests.send(Request::Stop)),
                Action::Start { index, after } => {
                    let (requests, inbox) = mpsc::unbounded_channel();
                    let last = occupants.remove(&index);
                    let (active_at, trouble) =
                        last.map_or((Instant::now(), None), |last| (last.active_at, last.trouble));
                    let follows_failure = trouble.is_some();
                    let occupant = Occupant { requests, process: None, activity: String::new(), active_at, trouble };
                    occupants.insert(index, occupant);
                    let restarts = roster.places()[&index].restarts;
                    tokio::spawn(Post { herd: self.clone(), index, restarts, follows_failure, inbox }.serve(after));
                }
            }
        }
        if let Event::Ended(index, _) = event
            && !roster.places().contains_key(&index)
        {
            occupants.remove(&index);
        }
        self.changes.send_replace(());
    }
}

/// A keeper's line to the herd, for one child.
pub struct Post<K: Keeper> {
    pub herd: Arc<Herd<K>>,
    pub index: usize,
    /// How many children have had this place before.
    pub restarts: u32,
    pub follows_failure: bool,
    inbox: mpsc::UnboundedReceiver<Request<K::Message>>,
}

impl<K: Keeper> Post<K> {
    /// Says which process fills the place from now on, if any.
    pub fn fill_with(&self, pid: Option<u32>) {
        self.herd.update(self.index, |occupant| occupant.process = pid.map(|pid| (pid, Instant::now())));
    }

    pub fn ready(&self) {
        self.herd.update(self.index, |occupant| occupant.trouble = None);
        self.herd.handle(Event::Ready(self.index));
    }

    /// Says what the child is doing, or that it has just finished.
    pub fn show(&self, activity: Option<impl Display>) {
        self.herd.update(self.index, |occupant| {
            occupant.active_at = Instant::now();
            occupant.activity.clear();
            let _ = activity.map(|activity| write!(occupant.activity, "{activity}"));
        });
    }

    /// Safe to cancel.
    pub async fn request(&mut self) -> Request<K::Message> {
        self.inbox.recv().await.unwrap_or(Request::Stop)
    }

    async fn serve(mut self, after: Duration) {
        let herd = self.herd.clone();
        let due = after.is_zero() || tokio::time::timeout(after, self.called_off()).await.is_err();
        let departure = if due {
            herd.handle(Event::Due(self.index));
            herd.keeper.keep(&mut self).await
        } else {
            Departure::planned()
        };
        let trouble = (departure.ending == Ending::Failure).then_some(departure.reason);
        herd.update(self.index, |occupant| occupant.trouble = trouble);
        herd.handle(Event::Ended(self.index, departure.ending));
    }

    async fn called_off(&mut self) {
        while let Request::Message(_) = self.request().await {}
    }
}

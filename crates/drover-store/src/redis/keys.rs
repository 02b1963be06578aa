//! The names of Drover's keys. None of them ever has a TTL, so no `volatile-*` policy can evict one.

use drover_core::{QueueName, State};

/// After one for each state. `lua/queue.lua` names them in this order, and says what each holds.
const PARTS: [&str; 12] = [
    "jobs",
    "slots",
    "meta",
    "turns",
    "cancels",
    "holds",
    "uniques",
    "lanes",
    "starts",
    "follow_ups",
    "records",
    "record_keys",
];

#[derive(Clone)]
pub(super) struct Keys {
    namespace: String,
}

impl Keys {
    pub const PER_QUEUE: usize = State::ALL.len() + PARTS.len();

    pub fn new(namespace: String) -> Self {
        Self { namespace }
    }

    /// The braces keep a queue's keys in one slot of a cluster.
    pub fn part(&self, queue: &QueueName, part: &str) -> String {
        [&self.namespace, ":{", queue.as_str(), "}:", part].concat()
    }

    pub fn of_queue(&self, queue: &QueueName) -> impl Iterator<Item = String> {
        State::ALL.map(State::as_str).into_iter().chain(PARTS).map(move |part| self.part(queue, part))
    }

    /// The set of the queues' names, or of the internal scopes'.
    pub fn registry(&self, internal: bool) -> String {
        self.shared(if internal { "scopes" } else { "queues" })
    }

    pub fn format(&self) -> String {
        self.shared("format")
    }

    /// Channels are common to all of a server's databases.
    pub fn channel(&self, database: u16) -> String {
        format!("{}:wakes:{database}", self.namespace)
    }

    /// With a hash tag that no queue can have, so that it cannot be one of the application's own keys.
    fn shared(&self, name: &str) -> String {
        self.part(&QueueName::internal("drover"), name)
    }
}

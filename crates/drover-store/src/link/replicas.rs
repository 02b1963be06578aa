//! How many replicas have to confirm a write.
//!
//! During a failover the old primary stays writable for some seconds with no replica, and what it takes then is lost.
//! So a primary that has had a replica needs one until it is plain that the replica went and no failover followed.

use std::time::{Duration, Instant};

use redis::InfoDict;

/// Longer than a failover leaves the old primary writable.
const ALONE_FOR: Duration = Duration::from_secs(30);
/// Longer than it takes Sentinel or a Cluster to name a replica that it has promoted.
const UNSEEN_FOR: Duration = Duration::from_secs(5);
/// In seconds. A replica reports once a second.
const MAX_LAG: u64 = 2;
/// A replica loads this much data in well under the time that a write waits for it.
const QUICK_TO_LOAD: u64 = 32 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Quorum {
    pub needed: u32,
    pub present: u32,
    /// For a primary that needs no replica only as long as none has come: its [`Replicas::departures`] when last seen.
    pub departures: Option<u64>,
}

impl Quorum {
    pub fn is_met(self) -> bool {
        self.present >= self.needed
    }
}

pub(super) enum Replicas {
    /// By `confirm_replicas`.
    Fixed(u32),
    /// With its departures, once they have been seen.
    Alone(Option<u64>),
    Followed,
    /// Until when.
    Left(Instant),
}

impl Replicas {
    pub fn new(confirm_replicas: Option<u32>) -> Self {
        confirm_replicas.map_or(Self::Alone(None), Self::Fixed)
    }

    /// The replicas that could confirm a write now: not those that are silent, or still taking their first copy.
    pub fn count(info: &InfoDict) -> u32 {
        // One that is loading its copy looks online, and has acknowledged nothing. So does one of an unused primary.
        let keeps_up = |replica: &String| {
            let number = |name| field(replica, name).and_then(|number| number.parse::<u64>().ok());
            field(replica, "state=") == Some("online")
                && number("lag=").is_some_and(|lag| lag <= MAX_LAG)
                && (loads_quickly(info) || number("offset=") != Some(0))
        };
        listed(info).filter(keeps_up).count() as u32
    }

    /// Whether one will soon have a first copy that lacks what is written now. It can be promoted with only that.
    pub fn has_newcomer(info: &InfoDict) -> bool {
        // A replica waits for a save both before its snapshot is taken and while that is written.
        let is_saving = info.get::<u8>("rdb_bgsave_in_progress") == Some(1);
        let has_snapshot = |replica: String| match field(&replica, "state=") {
            Some("online") => false,
            Some("wait_bgsave") => is_saving,
            _ => true,
        };
        loads_quickly(info) && listed(info).any(has_snapshot)
    }

    /// How many replicas have come and gone. One can come and be promoted between two looks.
    pub fn departures(info: &InfoDict) -> u64 {
        Self::arrivals(info).saturating_sub(info.get("connected_slaves").unwrap_or(0))
    }

    fn arrivals(info: &InfoDict) -> u64 {
        ["sync_full", "sync_partial_ok"].into_iter().filter_map(|field| info.get::<u64>(field)).sum()
    }

    /// For the first primary that a node meets. Its replica may have been promoted just before, and not be named yet.
    pub fn arrive(&mut self, info: &InfoDict, now: Instant) {
        if matches!(self, Self::Alone(None)) && Self::arrivals(info) > 0 {
            *self = Self::Left(now + UNSEEN_FOR);
        }
    }

    /// `departures` is given where a failover could use a replica at once. `named_at` is when the server was last known to be the primary.
    pub fn observe(
        &mut self,
        present: u32,
        departures: Option<u64>,
        now: Instant,
        named_at: Option<Instant>,
    ) -> Quorum {
        *self = match *self {
            Self::Fixed(needed) => return Quorum { needed, present, departures: None },
            _ if present > 0 => Self::Followed,
            Self::Followed => Self::Left(now + ALONE_FOR),
            Self::Alone(before @ Some(_)) if departures > before => Self::Left(now + UNSEEN_FOR),
            Self::Left(until) if named_at.is_none_or(|named_at| named_at < until) => Self::Left(until),
            Self::Left(_) | Self::Alone(_) => Self::Alone(departures),
        };
        Quorum { needed: u32::from(!matches!(self, Self::Alone(_))), present, departures }
    }
}

fn listed(info: &InfoDict) -> impl Iterator<Item = String> {
    (0..).map_while(|index| info.get(&format!("slave{index}")))
}

fn field<'a>(replica: &'a str, name: &str) -> Option<&'a str> {
    replica.split(',').find_map(|field| field.strip_prefix(name))
}

fn loads_quickly(info: &InfoDict) -> bool {
    info.get::<u64>("used_memory").is_some_and(|bytes| bytes < QUICK_TO_LOAD)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each look is its second, the replicas present, and the second at which the primary was last named.
    fn needed(mut replicas: Replicas, looks: &[(u64, u32, u64)]) -> Vec<u32> {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        looks
            .iter()
            .map(|&(now, present, named)| replicas.observe(present, Some(0), at(now), Some(at(named))).needed)
            .collect()
    }

    #[test]
    fn a_primary_needs_its_replica_until_it_has_been_alone_and_named_for_thirty_seconds() {
        let looks = [(0, 0, 0), (1, 2, 1), (100, 0, 100), (129, 0, 129), (200, 0, 129), (201, 0, 201), (202, 1, 202)];
        assert_eq!(needed(Replicas::new(None), &looks), [0, 1, 1, 1, 1, 0, 1]);
        assert_eq!(needed(Replicas::new(Some(2)), &looks), [2; 7]);
        assert_eq!(needed(Replicas::new(Some(0)), &looks), [0; 7]);
    }

    #[test]
    fn a_replica_that_came_and_went_unseen_may_have_been_promoted() {
        let (mut replicas, start) = (Replicas::new(None), Instant::now());
        let needed = [(0, 7), (1, 8), (5, 8), (6, 8), (7, 8)].map(|(second, departures)| {
            let now = start + Duration::from_secs(second);
            replicas.observe(0, Some(departures), now, Some(now)).needed
        });
        assert_eq!(needed, [0, 1, 1, 0, 0]);
    }

    #[test]
    fn a_replica_that_is_silent_or_copying_does_not_count() {
        let info = "slave0:ip=a,state=online,offset=9,lag=1\r\nslave1:ip=b,state=wait_bgsave,offset=0,lag=0\r\n\
                    slave2:ip=c,state=online,offset=5,lag=14\r\nslave3:ip=d,state=online,offset=0,lag=0\r\n";
        let count = |memory: u64| Replicas::count(&InfoDict::new(&format!("{info}used_memory:{memory}")));
        assert_eq!((count(1 << 30), count(1 << 20)), (1, 2));
    }

    #[test]
    fn a_newcomer_is_waited_for_from_its_snapshot_on_unless_that_is_large() {
        let has_newcomer = |state: &str, saving: u8, memory: u64| {
            let info = format!("slave0:state={state}\r\nrdb_bgsave_in_progress:{saving}\r\nused_memory:{memory}");
            Replicas::has_newcomer(&InfoDict::new(&info))
        };
        assert!(has_newcomer("wait_bgsave", 1, 1 << 20) && has_newcomer("send_bulk", 0, 1 << 20));
        assert!(!has_newcomer("wait_bgsave", 0, 1 << 20) && !has_newcomer("online", 1, 1 << 20));
        assert!(!has_newcomer("send_bulk", 0, 1 << 30));
    }
}

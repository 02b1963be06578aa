//! How many replicas have to confirm a write.
//!
//! During a failover the old primary stays writable for some seconds with no replica, and what it takes then is lost.
//! So a primary that has had a replica needs one until it is plain that the replica went and no failover followed.

use std::time::{Duration, Instant};

use redis::InfoDict;

/// Longer than a failover leaves the old primary writable.
const ALONE_FOR: Duration = Duration::from_secs(30);
/// In seconds. A replica reports once a second.
const MAX_LAG: u64 = 2;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Quorum {
    pub needed: u32,
    pub present: u32,
}

impl Quorum {
    pub fn is_met(self) -> bool {
        self.present >= self.needed
    }
}

pub(super) enum Replicas {
    /// By `confirm_replicas`.
    Fixed(u32),
    Alone,
    Followed,
    Left(Instant),
}

impl Replicas {
    pub fn new(confirm_replicas: Option<u32>) -> Self {
        confirm_replicas.map_or(Self::Alone, Self::Fixed)
    }

    /// The replicas that could confirm a write now: not those that are silent, or still taking their first copy.
    pub fn count(info: &InfoDict) -> u32 {
        let keeps_up = |replica: &String| {
            let field = |name| replica.split(',').find_map(|field| field.strip_prefix(name));
            let number = |name| field(name).and_then(|number| number.parse::<u64>().ok());
            field("state=") == Some("online") && number("lag=").is_some_and(|lag| lag <= MAX_LAG)
        };
        (0..).map_while(|index| info.get::<String>(&format!("slave{index}"))).filter(keeps_up).count() as u32
    }

    /// `named_at` is when the server was last known to be the primary.
    pub fn observe(&mut self, present: u32, now: Instant, named_at: Option<Instant>) -> Quorum {
        *self = match *self {
            Self::Fixed(needed) => return Quorum { needed, present },
            _ if present > 0 => Self::Followed,
            Self::Followed => Self::Left(now),
            Self::Left(since) if named_at.is_none_or(|named_at| named_at < since + ALONE_FOR) => Self::Left(since),
            Self::Left(_) | Self::Alone => Self::Alone,
        };
        Quorum { needed: u32::from(!matches!(self, Self::Alone)), present }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each look is its second, the replicas present, and the second at which the primary was last named.
    fn needed(mut replicas: Replicas, looks: &[(u64, u32, u64)]) -> Vec<u32> {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        looks.iter().map(|&(now, present, named)| replicas.observe(present, at(now), Some(at(named))).needed).collect()
    }

    #[test]
    fn a_primary_needs_its_replica_until_it_has_been_alone_and_named_for_thirty_seconds() {
        let looks = [(0, 0, 0), (1, 2, 1), (100, 0, 100), (129, 0, 129), (200, 0, 129), (201, 0, 201), (202, 1, 202)];
        assert_eq!(needed(Replicas::new(None), &looks), [0, 1, 1, 1, 1, 0, 1]);
        assert_eq!(needed(Replicas::new(Some(2)), &looks), [2; 7]);
        assert_eq!(needed(Replicas::new(Some(0)), &looks), [0; 7]);
    }

    #[test]
    fn a_replica_that_is_silent_or_copying_does_not_count() {
        let info = "slave0:ip=a,state=online,offset=9,lag=1\r\nslave1:ip=b,state=wait_bgsave,offset=0,lag=0\r\n\
                    slave2:ip=c,state=online,offset=5,lag=14\r\n";
        assert_eq!(Replicas::count(&InfoDict::new(info)), 1);
    }
}

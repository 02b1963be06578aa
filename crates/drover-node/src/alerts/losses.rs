//! Nodes that have gone without stopping: `node`. A restart changes a node's id, so the subject is its host.

use std::collections::BTreeMap;

use drover_core::Time;
use serde::{Deserialize, Serialize};

use super::book::OBLIVION;
use super::settings::Event;
use super::sighting::{Look, Nature, Sighting, Subject};
use super::survey::Survey;
use crate::NodeView;

/// By the node's id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Losses(BTreeMap<String, Loss>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Loss {
    host: String,
    seen_at: Time,
    /// How many nodes were left. A container's successor has another host name, and shows only by making one more.
    survivors: usize,
    is_made_good: bool,
}

impl Losses {
    pub fn find(&mut self, survey: &Survey, look: &mut Look) {
        for (node, seen_at) in survey.silent.iter().flatten() {
            if !self.0.contains_key(&node.id) {
                let (host, seen_at, survivors) = (node.host.clone(), *seen_at, survey.live.len());
                let mut loss = Loss { host, seen_at, survivors, is_made_good: false };
                loss.is_made_good = loss.has_successor(&survey.live);
                let sighting =
                    if loss.is_made_good { restarted(&node.id, &node.host, seen_at) } else { lost(node, seen_at) };
                look.sightings.push(sighting);
                self.0.insert(node.id.clone(), loss);
            }
        }
        self.0.retain(|id, loss| {
            let is_silent = survey.silent.as_ref().is_none_or(|silent| silent.iter().any(|(node, _)| node.id == *id));
            if !is_silent && survey.live.iter().any(|node| node.id == *id) {
                return false;
            }
            loss.is_made_good |= loss.has_successor(&survey.live);
            if !loss.is_made_good {
                look.lingering.push(Subject::new(Event::Node, &loss.host));
            }
            // It outlasts its entry in the book, which would otherwise take its end for a recovery.
            is_silent || (!loss.is_made_good && survey.now.since(loss.seen_at) < 2 * OBLIVION)
        });
    }
}

impl Loss {
    fn has_successor(&self, live: &[NodeView]) -> bool {
        let mut younger = live.iter().filter(|node| node.started_at > self.seen_at);
        younger.any(|node| node.host == self.host || live.len() > self.survivors)
    }
}

fn lost(node: &NodeView, seen_at: Time) -> Sighting {
    let pools: Vec<_> = node.pools.iter().map(|pool| pool.name.as_str()).collect();
    Sighting {
        subject: Subject::new(Event::Node, &node.host),
        nature: Nature::Blows(1),
        since: seen_at,
        summary: format!("node {} has gone silent", node.id),
        detail: format!("It has died, or cannot reach the store. Its pools: [{}]", pools.join(", ")),
        advice: format!("Check {} and start Drover there. The jobs that it was running go to other nodes.", node.host),
    }
}

pub(super) fn restarted(id: &str, host: &str, since: Time) -> Sighting {
    Sighting {
        subject: Subject::new(Event::Node, host),
        nature: Nature::Notices(1),
        since,
        summary: format!("node {id} died, and has been started again"),
        detail: String::new(),
        advice: format!("Look for the cause, such as a lack of memory or a reboot, in the system log of {host}."),
    }
}

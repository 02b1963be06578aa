//! A crew as operators see it.

use std::collections::HashMap;

use drover_supervisor::{Member, Phase, Usage};

use super::{Crew, Section};
use crate::{Kind, PoolView, ProcessState, ProcessView};

impl Crew {
    pub fn pool_view(&self) -> Option<PoolView> {
        let Section::Pool(settings) = self.section() else { return None };
        let members = self.herd.members();
        Some(PoolView {
            name: self.recipe.name.clone(),
            runner: self.section().kind().to_string(),
            queues: settings.queues.clone(),
            count: self.herd.size(),
            max: self.bounds().1,
            ready: members.iter().filter(|member| member.phase == Phase::Running).count(),
            trouble: members.into_iter().find_map(|member| member.trouble),
        })
    }

    pub fn process_views(&self, node: &str, usage: &HashMap<u32, Usage>) -> Vec<ProcessView> {
        let kind = self.section().kind();
        let vacant = |index| ProcessView {
            node: node.to_owned(),
            name: self.recipe.name.clone(),
            kind,
            index,
            group: self.recipe.group.clone(),
            pid: None,
            state: ProcessState::Standby,
            memory: None,
            cpu: None,
            uptime: None,
            restarts: 0,
            job: None,
            error: None,
        };
        let filled = |member: Member| {
            let usage = member.process.and_then(|(pid, _)| usage.get(&pid));
            ProcessView {
                pid: member.process.map(|(pid, _)| pid),
                state: state_of(member.phase),
                memory: usage.map(|usage| usage.memory),
                cpu: usage.map(|usage| usage.cpu),
                uptime: member.process.map(|(_, since)| since.elapsed().as_secs()),
                restarts: member.restarts,
                job: member.activity,
                error: member.trouble,
                ..vacant(member.index)
            }
        };
        let members = self.herd.members();
        if members.is_empty() && *self.standby.borrow() == Some(true) && !self.retiring.is_cancelled() {
            return (0..self.bounds().1).map(vacant).collect();
        }
        // Between jobs, a place in a command pool has no process, and one in a url pool never has.
        members
            .into_iter()
            .filter(|member| !matches!(kind, Kind::Command | Kind::Url) || member.process.is_some())
            .map(filled)
            .collect()
    }
}

fn state_of(phase: Phase) -> ProcessState {
    match phase {
        Phase::Backoff => ProcessState::Backoff,
        Phase::Starting => ProcessState::Starting,
        Phase::Running => ProcessState::Running,
        Phase::Stopping => ProcessState::Stopping,
    }
}

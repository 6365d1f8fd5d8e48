//! Collectives in the replay: who has entered, and what a member learns by leaving.

use trace_format::*;
use trace_load::Communicator;
use trace_replay::completion::always_needs_everyone;
use trace_replay::{Instance, Role, Scope, Start};

use crate::agreement;
use crate::gathering::Entry;
use crate::replay::{Awaits, Id, Replay};

/// Past this many sources, a member is taken to learn from all. That can only hide a race.
const FEW_SOURCES: u32 = 64;

fn member(comm: &Communicator, index: u32) -> Option<WorldRank> {
    match index.checked_sub(comm.members.len()) {
        Some(index) => comm.remote.as_ref()?.get(CommRank(index)),
        None => comm.members.get(CommRank(index)),
    }
}

impl Replay<'_, '_> {
    pub fn join(&mut self, at: usize, id: Id, instance: Instance, event: &Event<'_>, start: &Start<'_>) {
        let (operation, comm) = (&mut self.operations[id as usize], &self.run.comms[instance.comm]);
        operation.met = true;
        let Role::Collective(entered, scope) = start.role else { return };
        if comm.size() == 1 {
            return;
        }
        self.entered.set(at, instance.comm, instance.channel, instance.number + 1);
        let gathering = self
            .gatherings
            .entry(instance)
            .or_insert_with(|| self.spare_gatherings.pop().unwrap_or_default());
        let following =
            event.shape.actions.iter().skip_while(|&action| !std::ptr::eq(action, start.action)).skip(1);
        let first = gathering.blocks.len();
        gathering
            .blocks
            .extend(following.take_while(|action| matches!(action, Action::Give(_) | Action::Take(_))));
        let needs_everyone = always_needs_everyone(&entered) || scope == Scope::Everyone && start.binding;
        let all = comm.remote.is_none() && needs_everyone;
        operation.kind = Awaits::Members { instance, entry: gathering.entries.len(), all };
        gathering.after.learn(&operation.after);
        let (after, blocks) = (std::mem::take(&mut operation.after), first..gathering.blocks.len());
        gathering.entries.push(Entry { call: operation.call, rank: at, after, blocks });
        gathering.inside += 1;
    }

    /// The first member that may yet enter. Once there is none, the entries are judged.
    pub fn first_missing(&mut self, instance: Instance) -> Option<usize> {
        let (comm, gathering) = (&self.run.comms[instance.comm], self.gatherings.get(&instance)?);
        if gathering.judged {
            return None;
        }
        let full = gathering.entries.len() == comm.size() as usize;
        let (mut cursor, mut absentees) = (if full { comm.size() } else { gathering.cursor }, Vec::new());
        let mut missing = None;
        while cursor < comm.size() {
            match member(comm, cursor).and_then(|rank| self.run.position(rank)) {
                Some(at) if self.entered.has(at, instance) => {}
                Some(at) if !self.players[at].done => {
                    missing = Some(at);
                    break;
                }
                Some(at) if self.is_whole(at) => absentees.push(self.run.ranks[at].id()),
                _ => {}
            }
            cursor += 1;
        }
        let gathering = self.gatherings.get_mut(&instance)?;
        gathering.cursor = cursor;
        gathering.absentees.extend(absentees);
        gathering.judged = missing.is_none();
        if gathering.judged
            && !self.tainted.contains(&instance.comm)
            && agreement::judge(gathering, comm.size(), (&self.types, &self.local_types), self.found)
        {
            self.tainted.insert(instance.comm);
        }
        missing
    }

    /// The ranks whose data an entry takes.
    fn sources(&self, id: Id) -> impl Iterator<Item = WorldRank> {
        let operation = &self.operations[id as usize];
        let taken = match (operation.kind, operation.call.action) {
            (Awaits::Members { instance, entry, .. }, Some(Action::Collective(entered))) => {
                let gathering = &self.gatherings[&instance];
                let (rank, entry) = (operation.call.owner(self.run), &gathering.entries[entry]);
                let peers = gathering
                    .data(entry)
                    .filter(|(gives, _)| !gives)
                    .flat_map(|(_, blocks)| blocks.peers.iter());
                Some(peers.map_while(move |peer| rank.peer(entered.comm, peer)))
            }
            _ => None,
        };
        taken.into_iter().flatten()
    }

    /// Whether a collective needs this member in any MPI.
    pub fn requires(&self, id: Id, at: usize) -> bool {
        matches!(self.operations[id as usize].kind, Awaits::Members { all: true, .. })
            || self.sources(id).any(|source| source == self.run.ranks[at].id())
    }

    pub fn missing_member(&mut self, id: Id, instance: Instance) -> Option<usize> {
        let (first, operation) = (self.first_missing(instance)?, &self.operations[id as usize]);
        match operation {
            _ if self.tainted.contains(&instance.comm) || operation.relaxed && operation.ambiguous => None,
            _ if !operation.relaxed || matches!(operation.kind, Awaits::Members { all: true, .. }) => {
                Some(first)
            }
            _ => (self.sources(id).filter_map(|source| self.run.position(source)))
                .find(|&at| !self.entered.has(at, instance) && !self.players[at].done),
        }
    }

    pub fn learn_from_members(&mut self, at: usize, id: Id, instance: Instance) {
        let (operation, gathering) = (&self.operations[id as usize], &self.gatherings[&instance]);
        let size = self.run.comms[instance.comm].size() as usize;
        self.races.blind |= gathering.judged
            && gathering.entries.len() < size
            && matches!(operation.kind, Awaits::Members { all: true, .. });
        let (Some(Action::Collective(entered)), false) = (operation.call.action, gathering.after.is_empty())
        else {
            return;
        };
        // Fences, and the making of things, synchronise in every MPI that exists.
        let everyone = match entered.kind {
            CollectiveKind::Manage => entered.function != Function::Comm_free,
            kind => matches!(kind, CollectiveKind::Barrier | CollectiveKind::Fence),
        };
        let sources: Vec<_> = self.sources(id).take(FEW_SOURCES as usize + 1).collect();
        let (clock, gathering) = (&mut self.players[at].clock, self.gatherings.get_mut(&instance));
        let Some(gathering) = gathering else { return };
        if everyone || sources.len() > FEW_SOURCES as usize {
            return clock.learn(&gathering.after);
        }
        for source in sources {
            gathering.entry_of(source).into_iter().for_each(|entry| clock.learn(&entry.after));
        }
    }

    pub fn part(&mut self, id: Id, instance: Instance) {
        self.retire(id);
        let Some(gathering) = self.gatherings.get_mut(&instance) else { return };
        gathering.inside -= 1;
        if gathering.inside == 0 && gathering.judged {
            gathering.clear();
            self.spare_gatherings.extend(self.gatherings.remove(&instance));
        }
    }

    /// Judges the collectives that no member has seen to their end.
    pub fn close_gatherings(&mut self) {
        let mut open: Vec<_> = self.gatherings.keys().copied().collect();
        open.sort_unstable();
        open.into_iter().for_each(|instance| _ = self.first_missing(instance));
    }
}

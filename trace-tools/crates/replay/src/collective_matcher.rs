//! Gathers the members of each collective, in time that grows with their number.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use trace_format::WorldRank;
use trace_load::GlobalComm;

use crate::pending_ops::PendingOps;
use crate::worker_message::Entry;
use crate::{Client, Group, Instance, Partner, Plan, Reason, Scope, Side, Slot};

/// The collectives under way on one communicator and channel.
pub(crate) struct CollectiveMatcher<S> {
    comm: GlobalComm,
    channel: u16,
    /// The members of the communicator, whether they are in the trace or not.
    size: u32,
    /// How many members are about to enter each collective. All before the first are complete.
    next: BTreeMap<u64, u32>,
    open: BTreeMap<u64, Gathering<S>>,
    spare: Vec<Entry<S>>,
}

struct Gathering<S> {
    entries: Vec<Entry<S>>,
    root: Option<Rc<Group<S>>>,
}

impl<S: Clone + Default> CollectiveMatcher<S> {
    pub fn new(plan: &Plan<'_>, comm: GlobalComm, channel: u16) -> Self {
        let (size, next) = (plan.run.comms[comm].size(), BTreeMap::from([(0, plan.present(comm))]));
        Self { comm, channel, size, next, open: BTreeMap::new(), spare: Vec::new() }
    }

    /// Whether no member will enter another.
    pub fn is_closed(&self) -> bool {
        self.next.is_empty()
    }

    /// Takes in an entry. Those that need only the root are answered as soon as it is there.
    pub fn enter(&mut self, number: u64, entry: Entry<S>, pending: &mut PendingOps<'_, S>) {
        let fresh = || Gathering { entries: std::mem::take(&mut self.spare), root: None };
        let Gathering { entries, root } = self.open.entry(number).or_insert_with(fresh);
        let mut unanswered = entries.len();
        if entry.is_root && root.is_none() {
            let (last, stamp) = (entry.side.clone(), entry.side.stamp.clone());
            (*root, unanswered) = (Some(Rc::new(Group { last, stamp, whole: true })), 0);
        }
        entries.push(entry);
        if let Some(root) = root {
            for entry in entries[unanswered..].iter_mut().filter(|entry| entry.scope == Scope::Root) {
                pending.answer(entry.side.rank, entry.slot, Partner::Group(root.clone()));
                entry.scope = Scope::Nobody;
            }
        }
    }

    /// Tells one member of those that have entered so far, and of no more.
    pub fn answer_early<C: Client<Stamp = S>>(
        &mut self,
        number: u64,
        (rank, slot): (WorldRank, Slot),
        client: &C,
        pending: &mut PendingOps<'_, S>,
    ) {
        let Some(Gathering { entries, .. }) = self.open.get_mut(&number) else { return };
        let Some(own) = entries.iter_mut().find(|entry| entry.side.rank == rank) else { return };
        own.scope = Scope::Nobody;
        let (peers, mut half) = (own.half.map(|half| !half), None);
        for entry in entries.iter().filter(|entry| entry.half == peers) {
            add(&mut half, &entry.side, client);
        }
        pending.answer(rank, slot, partner(group(&half, false)));
    }

    /// Notes that one member has got past some collectives, and answers those that are now complete.
    pub fn pass<C: Client<Stamp = S>>(
        &mut self,
        numbers: Range<u64>,
        client: &mut C,
        pending: &mut PendingOps<'_, S>,
    ) {
        if numbers.end < u64::MAX {
            *self.next.entry(numbers.end).or_default() += 1;
        }
        match self.next.get_mut(&numbers.start) {
            Some(members @ 2..) => return *members -= 1,
            _ => self.next.remove(&numbers.start),
        };
        let first_open = self.next.first_key_value().map_or(u64::MAX, |(&number, _)| number);
        while let Some(complete) = self.open.first_entry().filter(|first| *first.key() < first_open) {
            let (number, Gathering { mut entries, .. }) = complete.remove_entry();
            let whole = entries.len() == self.size as usize;
            *if whole { &mut pending.tally.collectives } else { &mut pending.tally.partial_collectives } += 1;
            conclude(&mut entries, whole, client, pending);
            let instance = Instance { comm: self.comm, channel: self.channel, number };
            client.gathered(instance, entries.iter().map(|entry| &entry.side));
            entries.clear();
            self.spare = entries;
        }
    }
}

/// The last entry so far, and the merged stamps, of one half of a collective.
type Half<'a, S> = Option<(&'a Side<S>, S)>;

fn add<'a, C: Client>(half: &mut Half<'a, C::Stamp>, side: &'a Side<C::Stamp>, client: &C) {
    match half {
        Some((last, stamp)) => {
            client.merge(stamp, &side.stamp);
            *last = if side.start > last.start { side } else { last };
        }
        None => *half = Some((side, side.stamp.clone())),
    }
}

fn group<S: Clone>(half: &Half<'_, S>, whole: bool) -> Option<Rc<Group<S>>> {
    half.as_ref().map(|(last, stamp)| Rc::new(Group { last: (*last).clone(), stamp: stamp.clone(), whole }))
}

fn partner<S>(group: Option<Rc<Group<S>>>) -> Partner<S> {
    group.map_or(Partner::Unknown(Reason::CutShort), Partner::Group)
}

fn conclude<C: Client>(
    entries: &mut [Entry<C::Stamp>],
    whole: bool,
    client: &C,
    pending: &mut PendingOps<'_, C::Stamp>,
) {
    entries.sort_unstable_by_key(|entry| (entry.position, entry.side.rank));
    let mut halves: [Half<'_, C::Stamp>; 2] = [None, None];
    for Entry { side, scope, slot, half, .. } in entries.iter() {
        let half = &mut halves[usize::from(*half == Some(true))];
        match scope {
            Scope::Lower => pending.answer(side.rank, *slot, partner(group(half, whole))),
            Scope::Root => pending.answer(side.rank, *slot, partner(None)),
            Scope::Nobody | Scope::Everyone => {}
        }
        add(half, side, client);
    }
    let groups = halves.each_ref().map(|half| group(half, whole));
    for entry in entries.iter().filter(|entry| entry.scope == Scope::Everyone) {
        pending.answer(
            entry.side.rank,
            entry.slot,
            partner(groups[usize::from(entry.half == Some(false))].clone()),
        );
    }
}

//! The entries of one collective operation, and whether they agree.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::*;
use trace_load::Run;

use crate::balance::Balance;
use crate::call_ref::{self, CallRef};
use crate::collector::{Collector, Story};
use crate::signature::{LocalTypes, Types};
use crate::vector_clock::VectorClock;
use crate::{Kind, LinkKind};

/// One member's call.
pub(crate) struct Entry {
    pub call: CallRef,
    /// Its rank's position in the run.
    pub rank: usize,
    pub after: VectorClock,
    /// Its `Give`s and `Take`s, in [`Gathering::blocks`].
    pub blocks: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Gathering {
    pub entries: Vec<Entry>,
    pub blocks: Vec<Action>,
    /// What precedes any of the entries.
    pub after: VectorClock,
    /// The members before this one have entered, or never will.
    pub cursor: u32,
    /// The members that finished without entering.
    pub absentees: Vec<WorldRank>,
    /// How many entries have not ended.
    pub inside: u32,
    pub judged: bool,
    by_rank: FxHashMap<WorldRank, usize>,
}

/// What two entries disagree on, if anything, leaving their data aside.
pub(crate) fn disagreement(run: &Run, a: &CallRef, b: &CallRef) -> Option<String> {
    let (Some(Action::Collective(x)), Some(Action::Collective(y))) = (&a.action, &b.action) else {
        return None;
    };
    let (first, second) = (a.rank, b.rank);
    if x.function != y.function && (x.kind, y.kind) != (CollectiveKind::Io, CollectiveKind::Io) {
        Some(format!("Rank {first} calls {} where rank {second} calls {}", a.phrase(run), b.phrase(run)))
    } else if x.root != y.root && x.own_rank.is_some() {
        let [one, other] =
            [(a, x), (b, y)].map(|(call, of)| call_ref::peer(call.owner(run), of.comm, of.root));
        Some(format!(
            "The root of {} is {one} for rank {first}, and {other} for rank {second}",
            a.phrase(run)
        ))
    } else if x.op != y.op && x.op != ReduceOp::None && y.op != ReduceOp::None {
        let [one, other] = [x.op, y.op].map(call_ref::operation);
        Some(format!("In {} rank {first} uses {one}, and rank {second} {other}", a.phrase(run)))
    } else {
        None
    }
}

/// Reports two calls that should have been alike. `others` side with the second.
pub(crate) fn report(
    found: &mut Collector<'_>,
    kind: Kind,
    pair: [CallRef; 2],
    others: &[CallRef],
    what: String,
) {
    found.add(kind, (&pair, others), 1, |run| {
        let comm = pair[0].comm_name(run).unwrap_or_default();
        Story::new(format!("{what}, on {comm}."), pair).link(LinkKind::Matched, 0, 1)
    });
}

impl Gathering {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.blocks.clear();
        self.absentees.clear();
        self.by_rank.clear();
        (self.after, self.cursor, self.judged) = (VectorClock::default(), 0, false);
    }

    pub fn entry_of(&mut self, rank: WorldRank) -> Option<&Entry> {
        let new = self.entries.iter().enumerate().skip(self.by_rank.len());
        self.by_rank.extend(new.map(|(index, entry)| (entry.call.rank, index)));
        self.entries.get(*self.by_rank.get(&rank)?)
    }

    /// An entry's blocks of data, with whether it gives them.
    pub fn data(&self, entry: &Entry) -> impl Iterator<Item = (bool, &Blocks)> + use<'_> {
        self.blocks[entry.blocks.clone()].iter().filter_map(|action| match action {
            Action::Give(blocks) if blocks.bytes > Bytes(0) => Some((true, blocks)),
            Action::Take(blocks) if blocks.bytes > Bytes(0) => Some((false, blocks)),
            _ => None,
        })
    }

    /// Reports a mismatch, and says whether the communicator's later collectives are out of step.
    pub fn judge(&mut self, size: u32, types: (&Types, &[LocalTypes]), found: &mut Collector<'_>) -> bool {
        let run = found.run;
        let Some(first) = self.entries.iter().map(|entry| entry.call).min_by_key(|call| call.rank) else {
            return false;
        };
        let odd = self
            .entries
            .iter()
            .filter_map(|entry| Some((entry.call, disagreement(run, &first, &entry.call)?)));
        if let Some((other, what)) = odd.min_by_key(|(call, _)| call.rank) {
            let all: Vec<_> = self.entries.iter().map(|entry| entry.call).collect();
            report(found, Kind::CollectiveMismatch, [first, other], &all, what);
            return first.function.base() != other.function.base();
        }
        // A communicator that only some free is a leak.
        if !self.absentees.is_empty() && first.function != Function::Comm_free {
            let all: Vec<_> = self.entries.iter().map(|entry| entry.call).collect();
            found.add(Kind::CollectiveMismatch, (&[first], &all), 1, |run| {
                let (absent, comm) =
                    (trace_base::units::ranks(self.absentees.iter().copied()), first.comm_name(run));
                let message = format!(
                    "Rank {} calls {} on {}, but {absent} finished without joining it.",
                    first.rank,
                    first.phrase(run),
                    comm.unwrap_or_default()
                );
                Story::new(message, [first])
            });
            return true;
        }
        if self.entries.len() == size as usize && !self.blocks.is_empty() {
            self.compare_data(run, types, found);
        }
        false
    }

    /// What each gives another must be what that one takes, in amount and in type signature.
    fn compare_data(&self, run: &Run, (types, local): (&Types, &[LocalTypes]), found: &mut Collector<'_>) {
        let type_of = |entry: &Entry, blocks: &Blocks| local[entry.rank].get(blocks.datatype);
        let mut used =
            self.entries.iter().flat_map(|entry| self.data(entry).map(|(_, blocks)| type_of(entry, blocks)));
        let first = used.next();
        let is_mixed = used.any(|other| Some(other) != first);
        let amount = |_: &Entry, blocks: &Blocks| Some(blocks.bytes.0);
        let signature =
            |entry: &Entry, blocks: &Blocks| Some(types.print(type_of(entry, blocks), blocks.bytes)?.value);
        let (kind, pair) = match (Balance { run, gathering: self, measure: amount }).odd_pair() {
            None if is_mixed => {
                (Kind::TypeMismatch, Balance { run, gathering: self, measure: signature }.odd_pair())
            }
            pair => (Kind::CollectiveMismatch, pair),
        };
        let Some(parties @ [(giver, _), (taker, _)]) = pair else { return };
        let [given, taken] = parties.map(|(call, blocks)| {
            blocks.map_or("nothing".into(), |blocks| {
                call_ref::amount(call.owner(run), blocks.datatype, blocks.bytes)
            })
        });
        let (call, from, to) = (giver.phrase(run), giver.rank, taker.rank);
        let what = format!("In {call} rank {from} gives {given} to rank {to}, which expects {taken}");
        report(found, kind, [giver, taker], &[], what);
    }
}

//! Whether the members of a collective agree on what it is.

use trace_format::*;
use trace_load::Run;

use crate::arguments::{Amount, Party};
use crate::balance::Balance;
use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::gathering::{Entry, Gathering};
use crate::signature::Signatures;
use crate::{Disagreement, Fault, Kind, LinkKind};

/// What two entries disagree on, if anything, leaving their data aside.
pub(crate) fn disagreement(run: &Run, first: &CallRef, second: &CallRef) -> Option<Disagreement> {
    let (Some(Action::Collective(one)), Some(Action::Collective(other))) = (&first.action, &second.action)
    else {
        return None;
    };
    let root = |call: &CallRef, entered: &Collective| Party::of(call.owner(run), entered.comm, entered.root);
    if one.function != other.function && (one.kind, other.kind) != (CollectiveKind::Io, CollectiveKind::Io) {
        Some(Disagreement::Function)
    } else if one.root != other.root && one.own_rank.is_some() {
        Some(Disagreement::Root([root(first, one), root(second, other)]))
    } else if one.op != other.op && one.op != ReduceOp::None && other.op != ReduceOp::None {
        Some(Disagreement::Op([one.op, other.op]))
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
    what: Disagreement,
) {
    found.add(kind, (&pair, others), 1, |_| {
        Story::new(Fault::Disagreement(what), pair).link(LinkKind::Matched, 0, 1)
    });
}

/// Reports a mismatch among the entries of `size` members, and says whether the communicator's later
/// collectives are out of step.
pub(crate) fn judge(
    gathering: &Gathering,
    size: u32,
    signatures: &Signatures,
    found: &mut Collector<'_>,
) -> bool {
    let calls = || gathering.entries.iter().map(|entry| entry.call);
    let Some(first) = calls().min_by_key(|call| call.rank) else { return false };
    let odd = calls().filter_map(|call| Some((call, disagreement(found.run, &first, &call)?)));
    if let Some((other, what)) = odd.min_by_key(|(call, _)| call.rank) {
        report(found, Kind::CollectiveMismatch, [first, other], &Vec::from_iter(calls()), what);
        return first.function.base() != other.function.base();
    }
    // A communicator that only some free is a leak.
    if !gathering.absentees.is_empty() && first.function != Function::Comm_free {
        found.add(Kind::CollectiveMismatch, (&[first], &Vec::from_iter(calls())), 1, |_| {
            Story::new(Fault::Absent(gathering.absentees.iter().copied().collect()), [first])
        });
        return true;
    }
    // The blocks of an imported collective are worked out from their sums.
    if gathering.entries.len() == size as usize && !gathering.blocks.is_empty() && !found.run.is_imported() {
        compare_data(gathering, signatures, found);
    }
    false
}

/// What each gives another must be what that one takes, in amount and in type signature.
fn compare_data(gathering: &Gathering, signatures: &Signatures, found: &mut Collector<'_>) {
    let run = found.run;
    let type_of = |entry: &Entry, blocks: &Blocks| signatures.of(run, entry.call.rank, blocks.datatype);
    let mut used = gathering
        .entries
        .iter()
        .flat_map(|entry| gathering.data(entry).map(|(_, blocks)| type_of(entry, blocks)));
    let first = used.next();
    let is_mixed = used.any(|other| Some(other) != first);
    let amount = |_: &Entry, blocks: &Blocks| Some(blocks.bytes.0);
    let signature = |entry: &Entry, blocks: &Blocks| {
        Some(signatures.types.print(type_of(entry, blocks), blocks.bytes)?.value)
    };
    let (kind, pair) = match (Balance { run, gathering, measure: amount }).odd_pair() {
        None if is_mixed => (Kind::TypeMismatch, Balance { run, gathering, measure: signature }.odd_pair()),
        pair => (Kind::CollectiveMismatch, pair),
    };
    let Some(parties @ [(giver, _), (taker, _)]) = pair else { return };
    let amounts = parties.map(|(call, blocks)| {
        blocks.map(|blocks| Amount::of(call.owner(run), blocks.datatype, blocks.bytes))
    });
    report(found, kind, [giver, taker], &[], Disagreement::Data(amounts));
}

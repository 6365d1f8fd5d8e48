//! What a call is apart from its times: its kind, its arguments, and the traffic that it counts for.
//!
//! The traffic is that of `Totals`, so the calls of any time add up to the profile and the matrix of that time.

use rustc_hash::FxHashMap;
use trace_base::numbering::Numbering;
use trace_format::sums::totals::{FlowKey, FlowSums, SizeClass, Totals};
use trace_format::sums::traffic::Traffic;
use trace_format::*;
use trace_load::{Rank, Run};

use super::names::Names;
use crate::partners;

/// Past so many flows in all, new forms have sums without the peers.
const MOST_FLOWS: usize = 1_000_000;
/// Counters make each call's shape a new one, so only the latest are remembered.
const REMEMBERED: usize = 1 << 16;

/// What calls that look alike have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Form {
    /// The number of their kind.
    pub kind: u32,
    /// The class of their largest message.
    pub size: Option<SizeClass>,
    /// Their destination, source, root and tag.
    pub partners: [Option<i64>; 4],
    /// Whether they lie within another call.
    pub is_nested: bool,
    /// Whether they are failed polls.
    pub is_fold: bool,
    /// Whether they returned.
    pub is_finished: bool,
    /// Their traffic.
    pub flows: Vec<Flow>,
}

/// Some messages, or accesses to a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flow {
    /// The kind of the call that began them, whose bytes they are.
    pub kind: u32,
    /// Of which sort they are.
    pub traffic: Traffic,
    /// Whether they come in.
    pub is_incoming: bool,
    /// Their size.
    pub size: Option<SizeClass>,
    /// The number of the ranks at the other end, if the matrix counts them on this side.
    pub peers: Option<u32>,
    /// How many there are, for all peers together. A cancellation takes them back.
    pub messages: i64,
    /// Their bytes, likewise.
    pub bytes: i64,
}

/// A shape but for its actions, and whether the call returned.
type Head = (Function, SiteId, bool, bool, bool);

/// Numbers the forms of one rank after another.
#[derive(Default)]
pub struct Forms {
    pub numbering: Numbering<Form>,
    flows: usize,
    rank: WorldRank,
    known: FxHashMap<Head, FxHashMap<Vec<Action>, u32>>,
}

impl Forms {
    /// Whether some flows have been summed over their peers.
    pub fn lack_peers(&self) -> bool {
        self.flows > MOST_FLOWS
    }

    pub fn number(
        &mut self,
        run: &Run,
        rank: &Rank,
        shape: &Shape<'_>,
        finished: bool,
        names: &mut Names,
    ) -> u32 {
        if std::mem::replace(&mut self.rank, rank.id()) != rank.id() {
            self.known.clear();
        }
        let head = (shape.function, shape.site, shape.depth > 0, shape.failed_poll, finished);
        if let Some(&number) = self.known.get(&head).and_then(|known| known.get(shape.actions)) {
            return number;
        }
        let form = form(run, rank, shape, finished, !self.lack_peers(), names);
        let (flows, before) = (form.flows.len(), self.numbering.values().len());
        let number = self.numbering.number(form);
        // One flow a form costs no more than the call itself.
        self.flows += if number as usize == before { flows.saturating_sub(1) } else { 0 };
        let known = self.known.entry(head).or_default();
        if known.len() >= REMEMBERED {
            known.clear();
        }
        known.insert(shape.actions.into(), number);
        number
    }
}

fn form(
    run: &Run,
    rank: &Rank,
    shape: &Shape<'_>,
    finished: bool,
    has_peers: bool,
    names: &mut Names,
) -> Form {
    let mut totals = Totals::default();
    totals.add(ThreadId(0), shape, 1, Ticks(0));
    let flow = |(key, sums): (&FlowKey, &FlowSums)| {
        let (FlowKey { call, traffic, peers, .. }, is_incoming) = (*key, key.direction == Direction::In);
        let is_in_matrix = traffic == Traffic::OneSided || traffic != Traffic::File && !is_incoming;
        let comm = call.comm.filter(|_| has_peers && is_in_matrix);
        let times = i64::from(peers.count.max(1));
        Flow {
            kind: names.kind(run, rank, (call.function, call.site), call.comm),
            traffic,
            is_incoming,
            size: call.size,
            peers: comm.map(|comm| names.peers(rank, comm, peers)),
            messages: sums.messages.saturating_mul(times),
            bytes: sums.bytes.saturating_mul(times),
        }
    };
    let mut flows = Vec::from_iter(totals.flows.iter().map(flow));
    flows.sort_unstable();
    flows.dedup_by(|next, kept| {
        let is_alike = Flow { messages: 0, bytes: 0, ..*next } == Flow { messages: 0, bytes: 0, ..*kept };
        if is_alike {
            kept.messages = kept.messages.saturating_add(next.messages);
            kept.bytes = kept.bytes.saturating_add(next.bytes);
        }
        is_alike
    });
    Form {
        kind: names.kind(run, rank, (shape.function, shape.site), shape.comm()),
        size: totals.calls.keys().next().and_then(|call| call.size),
        partners: partners::of(rank, shape),
        is_nested: shape.depth > 0,
        is_fold: shape.failed_poll,
        is_finished: finished,
        flows,
    }
}

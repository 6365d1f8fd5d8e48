//! A collective written by hand: one site sends to, or receives from, every other rank in turn.

use rustc_hash::FxHashSet;
use trace_base::units;
use trace_format::{Action, Bytes, CommId, CommRank, Members, Nanos, Transfer};
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::hotspots::{Hotspot, Measure, Sites};
use crate::advise::item::Candidate;
use crate::waits::CallSite;

/// Among fewer ranks, the neighbours of any halo are all the others.
const LEAST_RANKS: u32 = 4;

/// One rank's loops over all the other ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct HandwrittenCollective {
    /// Whether it sends in such a loop.
    pub sends: bool,
    /// Whether it receives in one.
    pub receives: bool,
    /// The most ranks that a loop goes over.
    pub others: u32,
    /// The messages of the loops.
    pub messages: u64,
    /// Their time without waiting.
    pub time: Nanos,
}

/// `marked` counts the messages of whole loops.
#[derive(Default)]
pub(super) struct Finder {
    sites: Sites,
    /// Of sends, and of receives.
    rounds: [Round; 2],
    /// The most other ranks in a whole loop of each.
    widest: [u32; 2],
}

#[derive(Default)]
struct Round {
    what: Option<(CallSite, CommId, Bytes)>,
    others: u32,
    peers: FxHashSet<CommRank>,
}

impl Detector for Finder {
    type Problem = HandwrittenCollective;

    fn see(&mut self, call: &Seen<'_>) {
        let mut time = call.busy;
        for action in call.event.shape.actions {
            let (side, message) = match action {
                Action::Send(Transfer { message, .. }) => (0, message),
                Action::Receive(Transfer { message, .. }) => (1, message),
                _ => continue,
            };
            let (round, what) = (&mut self.rounds[side], Some((call.call, message.comm, message.bytes)));
            if round.what != what {
                let size = call.rank.peers(message.comm).map_or(0, Members::len);
                (round.what, round.others) = (what, size.saturating_sub(1));
                round.peers.clear();
            }
            let is_other = |&peer: &CommRank| call.rank.peer(message.comm, peer) != Some(call.rank.id());
            let Some(peer) = message.peer.rank().filter(|_| round.others + 1 >= LEAST_RANKS).filter(is_other)
            else {
                continue;
            };
            let measure = self.sites.entry(call.call).or_default();
            measure.calls += 1;
            measure.time += std::mem::take(&mut time);
            if !round.peers.insert(peer) {
                round.peers.clear();
                round.peers.insert(peer);
            } else if round.peers.len() == round.others as usize {
                measure.marked += u64::from(round.others);
                self.widest[side] = self.widest[side].max(round.others);
                round.peers.clear();
            }
        }
        for (begun_by, time) in call.completions() {
            self.sites.entry(begun_by).and_modify(|measure| measure.time += time);
        }
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let most_others = ranks.iter().flat_map(|(_, own)| own.widest).max()?.max(1);
        // A tree takes the logarithm of the steps.
        let spared = 1.0 - f64::from(most_others.ilog2() + 1) / f64::from(most_others);
        let at_stake = |measure: &Measure| spared * units::share(measure.marked, measure.calls);
        let worst = Hotspot::of(evidence, ranks, |own| &own.sites, at_stake)?;
        let (_, own) = ranks.iter().find(|(rank, _)| rank.id() == worst.rank)?;
        let [sent_to, received_from] = own.widest;
        let (others, Measure { marked: messages, time, .. }) = (sent_to.max(received_from), worst.measure);
        let (sends, receives) = (sent_to > 0, received_from > 0);
        Some(worst.candidate(HandwrittenCollective { sends, receives, others, messages, time }))
    }
}

//! A collective written by hand: one site sends to, or receives from, every other rank in turn.

use rustc_hash::FxHashSet;
use trace_base::units;
use trace_format::{Action, Bytes, CommId, CommRank, Members, Transfer};
use trace_load::Rank;

use super::habits::{Habit, Hotspot, Measure, Seen, Sites};
use super::{Evidence, Item};
use crate::waits::CallSite;

/// Among fewer ranks, the neighbours of any halo are all the others.
const LEAST_RANKS: u32 = 4;

/// `marked` counts the messages of whole loops.
#[derive(Default)]
pub(super) struct Loops {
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

impl Habit for Loops {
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

    fn advise<'h>(
        evidence: &Evidence<'_>,
        mut ranks: impl Iterator<Item = (&'h Rank, &'h Self)> + Clone,
    ) -> Vec<Item> {
        let looped = |measure: &Measure| units::share(measure.marked, measure.calls);
        let Some(mut spot) =
            Hotspot::of(evidence, ranks.clone().map(|(rank, own)| (rank, &own.sites)), looped)
        else {
            return Vec::new();
        };
        let widest = ranks.find(|(rank, _)| rank.id() == spot.rank).map_or([0; 2], |(_, own)| own.widest);
        let (does, instead) = match widest.map(|others| others > 0) {
            [true, false] => ("sends to", "MPI_Bcast or MPI_Scatter"),
            [false, true] => ("receives from", "MPI_Gather or MPI_Reduce"),
            _ => ("sends to and receives from", "MPI_Allgather, MPI_Alltoall or MPI_Allreduce"),
        };
        // A tree takes the logarithm of the steps.
        let others = widest[0].max(widest[1]).max(1);
        spot.stake.0 -= spot.stake.0 / u64::from(others) * u64::from(others.ilog2() + 1);
        let Measure { marked, time, .. } = spot.measure;
        vec![spot.item(
            "handwritten_collective",
            format!(
                "A collective written by hand: rank {} {does} all {others} other ranks in a loop.",
                spot.rank
            ),
            format!(
                "Such loops have {} of one size, and take {} without waiting.",
                units::plural(marked, "message"),
                units::time(time)
            ),
            &format!("Use {instead}, which needs fewer steps and knows the network."),
        )]
    }
}

//! MPI's rules of completion: what a send or a collective needs before it may return.
//!
//! The standard leaves two things to the library: whether it [buffers](Buffering) a standard send (MPI 4.1, 3.4),
//! and whether a collective [synchronises](Synchronising) its members (6.1). Each analysis sets these switches.

use serde::{Deserialize, Serialize};
use trace_format::*;

/// Every MPI sends a message of up to this size at once, without waiting for its receive.
pub const ALWAYS_EAGER: Bytes = Bytes(256);

/// Hardly any MPI sends a longer message than this before its receive is posted.
pub const SELDOM_EAGER: Bytes = Bytes(64 << 10);

/// Which standard and ready sends the library buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffering {
    /// All. A send that waits even so waits in any MPI.
    Always,
    /// Those up to an eager limit.
    UpTo(Bytes),
    /// None, which a correct program must survive.
    Never,
}

impl Buffering {
    /// Whether a send cannot end before its receive is posted.
    #[inline(always)]
    pub fn holds(self, mode: Mode, bytes: Bytes) -> bool {
        match (mode, self) {
            (Mode::Synchronous, _) => true,
            (Mode::Buffered, _) | (_, Self::Always) => false,
            (_, Self::UpTo(limit)) => bytes > limit,
            (_, Self::Never) => true,
        }
    }
}

/// Which collectives may hold a member that needs nobody's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Synchronising {
    /// Those with a root, whose giving side waits where its blocks are too large to buffer.
    Rooted,
    /// All but those of a neighbourhood, whose edges are matched like messages.
    All,
    /// Every collective holds every member for all the others, which a correct program must survive.
    Strictly,
}

impl Synchronising {
    /// The members for whom one may wait that needs the data of `needed`.
    #[inline]
    pub fn scope(self, entered: &Collective, needed: Scope) -> Scope {
        let may_hold = match self {
            Self::Rooted => matches!(entered.kind, CollectiveKind::OneToAll | CollectiveKind::AllToOne),
            Self::All => entered.kind != CollectiveKind::Neighbour,
            Self::Strictly => return Scope::Everyone,
        };
        if may_hold && needed == Scope::Nobody { Scope::Everyone } else { needed }
    }
}

/// Whether a collective needs every member in any MPI, however little data it moves. The result of a split
/// depends on every member's colour.
#[inline]
pub fn always_needs_everyone(entered: &Collective) -> bool {
    let is_barrier = entered.kind == CollectiveKind::Barrier && entered.own_rank.is_some();
    is_barrier || matches!(entered.function, Function::Comm_split | Function::Comm_split_type)
}

/// The members of a collective that one of them looks at. On an inter-communicator they are of the other side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// None.
    Nobody,
    /// The root.
    Root,
    /// Those of a lower rank.
    Lower,
    /// All, itself included.
    Everyone,
}

#[inline]
pub(crate) fn is_root(entered: &Collective) -> bool {
    entered.root == Peer::Root || entered.own_rank.map(Peer::Rank) == Some(entered.root)
}

impl Scope {
    /// Whose data a member needs, and whether it really takes some from each of them. `blocks` are
    /// the actions after its `Collective`, and `peers` is the size of the group that they refer to.
    pub(crate) fn of(entered: &Collective, blocks: &[Action], peers: u32) -> (Self, bool) {
        let is_root = is_root(entered);
        let others = peers.saturating_sub(entered.own_rank.is_some().into());
        let (scope, sources) = match entered.kind {
            CollectiveKind::Barrier => (Self::Everyone, 0),
            CollectiveKind::OneToAll if !is_root && entered.root.rank().is_some() => (Self::Root, 1),
            CollectiveKind::AllToOne if is_root => (Self::Everyone, others),
            CollectiveKind::AllToAll => (Self::Everyone, others),
            CollectiveKind::Scan => match entered.own_rank {
                Some(CommRank(lower @ 1..)) => (Self::Lower, lower),
                _ => return (Self::Nobody, false),
            },
            CollectiveKind::Fence | CollectiveKind::Io | CollectiveKind::Manage => {
                return (Self::Everyone, false);
            }
            _ => return (Self::Nobody, false),
        };
        let taken = blocks.iter().map(|action| match action {
            Action::Take(Blocks { peers, bytes, .. }) if *bytes > Bytes(0) => {
                u64::from(peers.count) - u64::from(entered.own_rank.is_some_and(|own| peers.contains(own)))
            }
            _ => 0,
        });
        (scope, taken.sum::<u64>() >= u64::from(sources))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_standard_or_ready_send_depends_on_the_buffering() {
        let switches =
            [Buffering::Always, Buffering::UpTo(Bytes(8)), Buffering::UpTo(Bytes(7)), Buffering::Never];
        let held = |mode| switches.map(|buffering| buffering.holds(mode, Bytes(8)));
        assert_eq!([held(Mode::Standard), held(Mode::Ready)], [[false, false, true, true]; 2]);
        assert_eq!([held(Mode::Synchronous), held(Mode::Buffered)], [[true; 4], [false; 4]]);
    }
}

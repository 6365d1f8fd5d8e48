//! The locks that a rank holds on windows and its epochs of post, start, complete and wait, and whom a call
//! that is held up in one of those waits for.

use rustc_hash::FxHashMap;
use trace_format::*;
use trace_load::{GlobalComm, Rank};

use super::Scene;
use super::ledger::Partner;
use super::mail::local;

#[derive(Clone, Copy)]
struct Lock {
    is_exclusive: bool,
    /// MPI may put off taking a lock until data must move. So only a flush, or a lock on the rank's own
    /// memory, shows that it has been granted.
    is_granted: bool,
}

/// How many epochs a rank has opened or closed with one peer.
#[derive(Clone, Copy, Default)]
struct Counts {
    posts: u64,
    starts: u64,
    completes: u64,
}

/// One rank's synchronisation of its windows, by the calls that have returned.
#[derive(Default)]
pub(super) struct Epochs {
    locks: FxHashMap<CommId, FxHashMap<Peers, Lock>>,
    counts: FxHashMap<Partner, Counts>,
}

/// The ranks among `peers` that a window has.
fn within(rank: &Rank, window: CommId, peers: Peers) -> impl Iterator<Item = CommRank> {
    peers.iter().take(rank.peers(window).map_or(0, Members::len) as usize)
}

fn overlap(one: Peers, other: Peers) -> bool {
    one.first.0 < other.end() && other.first.0 < one.end()
}

impl Epochs {
    pub fn add(&mut self, rank: &Rank, action: &Action) {
        let Action::Sync { window, kind, peers } = *action else { return };
        let locks = self.locks.entry(window).or_default();
        let mut count = |field: fn(&mut Counts) -> &mut u64| {
            within(rank, window, peers)
                .for_each(|peer| *field(self.counts.entry((window, peer)).or_default()) += 1);
        };
        match kind {
            SyncKind::LockShared | SyncKind::LockExclusive => {
                let is_granted = peers.count == 1 && rank.peer(window, peers.first) == Some(rank.id());
                locks.insert(peers, Lock { is_exclusive: kind == SyncKind::LockExclusive, is_granted });
            }
            SyncKind::Unlock => _ = locks.remove(&peers),
            SyncKind::Flush if peers.count > 1 => locks.values_mut().for_each(|lock| lock.is_granted = true),
            SyncKind::Flush => locks.get_mut(&peers).into_iter().for_each(|lock| lock.is_granted = true),
            SyncKind::Post => count(|counts| &mut counts.posts),
            SyncKind::Start => count(|counts| &mut counts.starts),
            SyncKind::Complete => count(|counts| &mut counts.completes),
            SyncKind::Wait | SyncKind::Test | SyncKind::FlushLocal => {}
        }
    }

    fn with(&self, window: CommId, peer: CommRank) -> Counts {
        self.counts.get(&(window, peer)).copied().unwrap_or_default()
    }

    /// A lock that it has asked for on some of `targets`.
    fn lock_on(&self, window: CommId, targets: Peers) -> Option<Lock> {
        let locks = self.locks.get(&window)?;
        let overlapping = || locks.iter().find(|(peers, _)| overlap(**peers, targets)).map(|(_, lock)| lock);
        locks.get(&targets).or_else(overlapping).copied()
    }
}

/// A lock that a rank waits for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Wanted {
    window: GlobalComm,
    targets: Peers,
    is_exclusive: bool,
    /// Whether it waits in a later call, so that this MPI puts locks off and others may have none either.
    is_put_off: bool,
}

/// Whom a call on a window waits for. Ranks are given by their positions.
pub(super) enum Obstacle {
    Lock(Wanted),
    /// Each of these has yet to do its part.
    All(Vec<Option<usize>>),
    /// At least one of these has.
    Some(Vec<Option<usize>>),
}

/// What may hold up an `action` of the rank at this position.
pub(super) fn obstacle(scene: &Scene<'_>, at: usize, action: Action) -> Option<Obstacle> {
    let (rank, own) = (&scene.run.ranks[at], &scene.ledgers[at].epochs);
    let (id, kind, peers) = match action {
        Action::Sync { window, kind, peers } => (window, Some(kind), peers),
        Action::Access { message, .. } => (message.comm, None, Peers::one(message.peer.rank()?)),
        _ => return None,
    };
    let window = rank.comm(id)?;
    let lock = |is_exclusive, is_put_off| {
        Obstacle::Lock(Wanted { window, targets: peers, is_exclusive, is_put_off })
    };
    let is_in_access_epoch =
        || Some(own.with(id, peers.first)).is_some_and(|with| with.starts > with.completes);
    match kind {
        Some(SyncKind::Post) => None,
        Some(SyncKind::LockShared) => Some(lock(false, false)),
        Some(SyncKind::LockExclusive) => Some(lock(true, false)),
        Some(kind @ (SyncKind::Start | SyncKind::Complete | SyncKind::Wait | SyncKind::Test)) => {
            partners(scene, at, id, kind, peers)
        }
        None if is_in_access_epoch() => partners(scene, at, id, SyncKind::Complete, peers),
        None | Some(SyncKind::Unlock | SyncKind::Flush | SyncKind::FlushLocal) => {
            own.lock_on(id, peers).filter(|own| !own.is_granted).map(|own| lock(own.is_exclusive, true))
        }
    }
}

/// The targets that have yet to post, or the origins that have yet to complete.
fn partners(scene: &Scene<'_>, at: usize, id: CommId, kind: SyncKind, peers: Peers) -> Option<Obstacle> {
    let Scene { run, ledgers, .. } = scene;
    let (rank, is_exposing) = (&run.ranks[at], matches!(kind, SyncKind::Wait | SyncKind::Test));
    let (window, own_rank) = (rank.comm(id)?, rank.peers(id)?.position(rank.id())?);
    let position = |peer| run.position(rank.peer(id, peer)?);
    // A checkpoint has no counts of epochs.
    let is_behind = |peer: CommRank| {
        let other = position(peer).filter(|&other| ledgers[other].is_whole() && ledgers[at].is_whole())?;
        let theirs = ledgers[other].epochs.with(local(&run.ranks[other], window)?, own_rank);
        let ours = ledgers[at].epochs.with(id, peer);
        Some(match is_exposing {
            true => theirs.completes < ours.posts,
            false => theirs.posts < ours.starts + u64::from(kind == SyncKind::Start),
        })
    };
    let may_be_behind = within(rank, id, peers).map(|peer| (peer, is_behind(peer)));
    let may_be_behind = Vec::from_iter(may_be_behind.filter(|&(_, is_behind)| is_behind != Some(false)));
    let needs_all = is_exposing && may_be_behind.iter().all(|(_, is_behind)| is_behind.is_some());
    let ranks = Vec::from_iter(may_be_behind.into_iter().map(|(peer, _)| position(peer)));
    (!ranks.is_empty()).then_some(if needs_all { Obstacle::All(ranks) } else { Obstacle::Some(ranks) })
}

/// Every lock that any rank has, by its window.
pub(super) struct Locks(FxHashMap<GlobalComm, Vec<(usize, Peers, Lock)>>);

impl Locks {
    pub fn of(scene: &Scene<'_>) -> Self {
        let mut all = FxHashMap::<_, Vec<_>>::default();
        for (at, (rank, ledger)) in scene.run.ranks.iter().zip(&scene.ledgers).enumerate() {
            for (&id, locks) in ledger.epochs.locks.iter().filter(|_| ledger.sound) {
                let Some(window) = rank.comm(id) else { continue };
                all.entry(window).or_default().extend(locks.iter().map(|(&peers, &lock)| (at, peers, lock)));
            }
        }
        Self(all)
    }

    /// The positions of the ranks that have a lock in conflict with a wanted one.
    pub fn holders(&self, wanted: Wanted) -> Vec<usize> {
        let conflicts = |(_, peers, lock): &&(usize, Peers, Lock)| {
            overlap(*peers, wanted.targets)
                && (lock.is_exclusive || wanted.is_exclusive)
                && (lock.is_granted || !wanted.is_put_off)
        };
        self.0.get(&wanted.window).into_iter().flatten().filter(conflicts).map(|&(at, ..)| at).collect()
    }
}

//! Whom each waiting rank needs, as a graph whose first nodes are the ranks.
//!
//! Some waits are certain from the trace: a receive for which nothing is sent, a barrier that some have
//! not entered. Others MPI may end by itself, as it does a standard send. Those count only once they
//! have lasted, and then as a wait for any one of the ranks in question.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::file::Ending;
use trace_format::*;
use trace_load::GlobalComm;
use trace_replay::completion::{Buffering, always_needs_everyone};

use super::Scene;
use super::epochs::{self, Locks, Obstacle, Wanted};
use super::graph::{Graph, Node};
use super::mail::{Inbox, fits, local};
use super::meetings::{Absentees, is_meeting, meeting_of};
use super::waits::{SECOND, Wait};
use super::whereabouts::has_crashed;
use crate::Disagreement;
use crate::agreement::disagreement;
use crate::call_ref::CallRef;

/// A transfer gets this long for each byte before its wait counts: 50 MB a second.
const PER_BYTE: Nanos = Nanos(20);
/// A collective or file access that is under way gets this long before its wait counts.
const UNSIZED: Nanos = Nanos(60 * SECOND.0);

#[derive(Clone, Copy)]
enum Need {
    /// It has its partner, or nothing is known.
    Met,
    /// It holds nothing up, and takes no time of its own.
    Nothing,
    Certain(Node),
    Likely(Node),
}

/// What a loop of failed polls is taken to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pollers {
    /// It may have a time limit of its own.
    MayGiveUp,
    /// It goes on until a poll succeeds.
    Persist,
}

pub(super) struct Needs<'a> {
    scene: &'a Scene<'a>,
    pub inboxes: Vec<Inbox>,
    pub graph: Graph,
    /// The operation behind each node that stands for one.
    pub operations: FxHashMap<Node, CallRef>,
    /// Nodes that stand for a collective whose members disagree.
    pub mismatches: FxHashMap<Node, ([CallRef; 2], Disagreement)>,
    free: Node,
    sound: bool,
    wildcards: FxHashMap<(GlobalComm, bool), Node>,
    collectives: FxHashMap<(GlobalComm, u16, u64), Need>,
    locks: Locks,
    lock_holders: FxHashMap<Wanted, Need>,
    absentees: Absentees,
}

impl<'a> Needs<'a> {
    pub fn of(scene: &'a Scene<'a>, pollers: Pollers) -> Self {
        let (run, mut graph) = (scene.run, Graph::default());
        run.ranks.iter().for_each(|_| _ = graph.free());
        let mut needs = Self {
            scene,
            inboxes: super::mail::inboxes(run, &scene.ledgers),
            free: graph.free(),
            graph,
            operations: FxHashMap::default(),
            mismatches: FxHashMap::default(),
            sound: scene.ledgers.iter().all(|ledger| ledger.sound),
            wildcards: FxHashMap::default(),
            collectives: FxHashMap::default(),
            locks: Locks::of(scene),
            lock_holders: FxHashMap::default(),
            absentees: Absentees::default(),
        };
        let job_goes_on = run.is_running();
        for (at, (rank, waits)) in run.ranks.iter().zip(&scene.waits).enumerate() {
            let finalizing = waits.iter().any(|wait| wait.call.function == Function::Finalize);
            match rank.trace.ending {
                Ending::Finished => needs.graph.make_any(at, Vec::new()),
                Ending::Running | Ending::Died if finalizing => needs.graph.make_any(at, Vec::new()),
                // From afar a rank seems dead when its file is merely late.
                Ending::Died if job_goes_on && !rank.trace.tail_unknown => {
                    needs.graph.make_any(at, Vec::new())
                }
                _ if has_crashed(rank) => {}
                _ if pollers == Pollers::MayGiveUp && waits.iter().any(|wait| wait.polling) => {}
                Ending::Running | Ending::Died if !waits.is_empty() && !scene.free_threads[at] => {
                    let ways = waits.iter().flat_map(|wait| wait.ways.iter().map(move |way| (wait, way)));
                    let ways =
                        ways.map(|(wait, (all, operations))| needs.way(at, wait, *all, operations)).collect();
                    needs.graph.make_any(at, ways);
                }
                _ => {}
            }
        }
        needs.graph.release();
        needs
    }

    /// The node for one way in which a wait can end: by `all` of the operations, or by any.
    fn way(&mut self, at: usize, wait: &Wait, all: bool, operations: &[CallRef]) -> Node {
        let (mut certain, mut likely, mut any_met) = (Vec::new(), Vec::new(), false);
        let mut under_way = Nanos(0);
        for operation in operations {
            let need = self.need(at, operation);
            under_way += match (need, operation.message()) {
                (Need::Met, None) => UNSIZED,
                (Need::Likely(_), _) if self.is_surely_unmatched(at, operation) => Nanos(0),
                (Need::Met | Need::Likely(_), Some(message)) => PER_BYTE * message.bytes.0,
                _ => Nanos(0),
            };
            let (list, node) = match need {
                Need::Certain(node) => (&mut certain, node),
                Need::Likely(node) => (&mut likely, node),
                Need::Met => {
                    any_met = true;
                    continue;
                }
                Need::Nothing => continue,
            };
            let own_node = self.graph.all(vec![node]);
            list.push(own_node);
            self.operations.insert(own_node, *operation);
        }
        let rank = &self.scene.run.ranks[at];
        let patience = if wait.polling { SECOND * 2 } else { Nanos(SECOND.0 * 9 / 10) };
        // What the rings of a killed rank show is its very end, so a certain wait needs no time.
        let is_final = rank.trace.ending == Ending::Died && !rank.trace.tail_unknown && !wait.polling;
        let is_sure = is_final || self.scene.nows[at] - wait.since >= patience;
        // Only a heartbeat shows that the process was not simply stopped, as by a debugger.
        let has_lasted = rank.last_heard() - wait.since >= patience + under_way;
        match (certain.is_empty(), likely.is_empty()) {
            _ if !all && any_met => self.free,
            (false, _) if all && is_sure => self.graph.all(certain),
            (false, true) if is_sure => self.graph.any(certain),
            (_, false) if has_lasted => self.graph.any([certain, likely].concat()),
            _ => self.free,
        }
    }

    /// Whether an operation that seems to have no partner cannot be in the middle of a transfer.
    fn is_surely_unmatched(&self, at: usize, operation: &CallRef) -> bool {
        let to = self.rank(operation.named_peer(&self.scene.run.ranks[at]));
        matches!(operation.action, Some(Action::Send(_)))
            && self.sound
            && self.inboxes.get(to).is_some_and(|inbox| !inbox.guessed)
    }

    fn rank(&self, rank: Option<WorldRank>) -> Node {
        rank.and_then(|rank| self.scene.run.position(rank)).unwrap_or(self.free)
    }

    fn need(&mut self, at: usize, operation: &CallRef) -> Need {
        let rank = &self.scene.run.ranks[at];
        match operation.action {
            _ if is_meeting(operation) => {
                self.absentees.first(self.scene, at, operation).map_or(Need::Met, Need::Likely)
            }
            Some(Action::Receive(Transfer { message, .. }) | Action::Probe(message)) => {
                self.message(at, operation, &message)
            }
            Some(Action::Send(Transfer {
                message: Message { comm, peer: Peer::Rank(peer), bytes, .. },
                mode,
                ..
            })) => {
                let to = self.rank(rank.peer(comm, peer));
                let Some(inbox) = self.inboxes.get(to).filter(|_| Buffering::Never.holds(mode, bytes)) else {
                    return Need::Met;
                };
                let exact = self.sound && !inbox.guessed && !inbox.doubtful.contains(&rank.id());
                match inbox.unmatched.contains(operation) {
                    true if exact && Buffering::Always.holds(mode, bytes) => Need::Certain(to),
                    true => Need::Likely(to),
                    false => Need::Met,
                }
            }
            Some(Action::Collective(entered)) => {
                let is_meeting_others = meeting_of(self.scene, at).is_some();
                match self.collective(at, operation, &entered).unwrap_or(Need::Met) {
                    Need::Met if is_meeting_others => Need::Nothing,
                    Need::Likely(leader) if leader == at => Need::Nothing,
                    need => need,
                }
            }
            Some(action) => match epochs::obstacle(self.scene, at, action) {
                Some(obstacle) => self.obstacle(obstacle),
                None if matches!(action, Action::Sync { .. }) => Need::Nothing,
                None => Need::Met,
            },
            None => Need::Met,
        }
    }

    fn obstacle(&mut self, obstacle: Obstacle) -> Need {
        let nodes = |ranks: Vec<Option<usize>>| ranks.into_iter().map(|at| at.unwrap_or(self.free)).collect();
        match obstacle {
            Obstacle::All(ranks) => Need::Likely(self.graph.all(nodes(ranks))),
            Obstacle::Some(ranks) => Need::Likely(self.graph.any(nodes(ranks))),
            Obstacle::Lock(wanted) => *self.lock_holders.entry(wanted).or_insert_with(|| {
                let holders = self.locks.holders(wanted);
                if holders.is_empty() { Need::Met } else { Need::Likely(self.graph.all(holders)) }
            }),
        }
    }

    fn message(&mut self, at: usize, operation: &CallRef, asked: &Message) -> Need {
        let (rank, inbox) = (&self.scene.run.ranks[at], &self.inboxes[at]);
        let (Some(comm), Some(peers)) = (rank.comm(asked.comm), rank.peers(asked.comm)) else {
            return Need::Met;
        };
        let from = operation.named_peer(rank);
        let concerns =
            |senders: &FxHashSet<WorldRank>| from.map_or(!senders.is_empty(), |from| senders.contains(&from));
        let is_unrecorded = operation.site != SiteId::NONE && operation.end == Nanos(0) && !self.sound;
        let has_message = match operation.action {
            Some(Action::Probe(_)) => inbox.waiting.iter().any(|send| fits(rank, operation, send)),
            _ => !inbox.unmatched.contains(operation) && !is_unrecorded,
        };
        if concerns(&inbox.behind) || has_message && !concerns(&inbox.doubtful) {
            return Need::Met;
        }
        let is_certain = self.sound && !inbox.guessed && !concerns(&inbox.doubtful);
        let node = match (asked.peer, from) {
            (_, Some(_)) => self.rank(from),
            (Peer::Any, _) => self.any_of(comm, peers),
            _ => return Need::Met,
        };
        if is_certain { Need::Certain(node) } else { Need::Likely(node) }
    }

    /// The node that all the wildcards of one group share.
    fn any_of(&mut self, comm: GlobalComm, peers: &Members) -> Node {
        let key = (comm, self.scene.run.comms[comm].remote.as_ref() == Some(peers));
        if !self.wildcards.contains_key(&key) {
            let senders = peers.iter().map(|peer| self.rank(peer)).collect();
            self.wildcards.insert(key, self.graph.any(senders));
        }
        self.wildcards[&key]
    }

    fn collective(&mut self, at: usize, call: &CallRef, entered: &Collective) -> Option<Need> {
        let Scene { run, ledgers, waits, .. } = self.scene;
        let comm = run.ranks[at].comm(entered.comm)?;
        // Without exact counts, those have entered that are in a collective on it now.
        let number =
            if self.sound { ledgers[at].number(call, entered)? } else { (!entered.pending).then_some(0)? };
        if let Some(&need) = self.collectives.get(&(comm, entered.channel, number)) {
            return Some(need);
        }
        let members =
            run.comms[comm].members.iter().chain(run.comms[comm].remote.iter().flat_map(Members::iter));
        let (mut missing, mut mismatch, mut leader) = (Vec::new(), None, None);
        for member in members.map(|member| self.rank(member)) {
            let id = run.ranks.get(member).and_then(|rank| local(rank, comm));
            let (has_entered, their_call) = match id {
                None => (false, None),
                Some(id) if self.sound => match ledgers[member].collectives.get(&(id, entered.channel)) {
                    Some((count, last)) if *count > number => (true, last.get((count - number - 1) as usize)),
                    _ => (ledgers[member].forgot(id), None),
                },
                Some(id) => {
                    let is_here = |wait: &Wait| matches!(wait.call.action, Some(Action::Collective(other)) if other.comm == id);
                    (waits[member].iter().any(is_here), None)
                }
            };
            let leads =
                entered.function == Function::Intercomm_create && meeting_of(self.scene, member).is_some();
            leader = leader.or(leads.then_some(member));
            missing.extend((!has_entered).then_some(member));
            mismatch =
                mismatch.or_else(|| Some(([*call, *their_call?], disagreement(run, call, their_call?)?)));
        }

        let need = match mismatch {
            Some(mismatch) => {
                let node = self.graph.any(Vec::new());
                self.mismatches.insert(node, mismatch);
                Need::Likely(node)
            }
            None if missing.is_empty() => leader.map_or(Need::Met, Need::Likely),
            None if always_needs_everyone(entered) && self.sound => Need::Certain(self.graph.all(missing)),
            // One of these collectives that lasts so long must be moving data, and then needs every member.
            None if self.sound
                && matches!(
                    entered.function,
                    Function::Allreduce | Function::Allgather | Function::Alltoall
                ) =>
            {
                Need::Likely(self.graph.all(missing))
            }
            None => Need::Likely(self.graph.any(missing)),
        };
        self.collectives.insert((comm, entered.channel, number), need);
        Some(need)
    }
}

//! What one rank's own calls show: failures, leaks, and how it ended.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use trace_base::units;
use trace_format::file::Ending;
use trace_format::*;
use trace_load::Rank;

use crate::Kind;
use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::replay::Replay;

/// What a rank has begun or made, apart from messages and collectives.
#[derive(Default)]
pub(crate) struct Holdings {
    requests: FxHashMap<RequestId, CallRef>,
    /// Requests whose end the walk met before their start, which racing threads can bring about.
    ended_early: FxHashSet<RequestId>,
    /// For each site, how many handles are not freed, and the call that made the first.
    handles: BTreeMap<(HandleKind, SiteId), (i64, Option<CallRef>)>,
    /// The first call at each site that MPI failed for a truncation.
    truncated: BTreeMap<SiteId, CallRef>,
}

impl Holdings {
    pub fn note(&mut self, call: CallRef, started: Option<RequestId>, found: &mut Collector<'_>) {
        self.requests.extend(started.map(|id| (id, call)));
        match call.action {
            Some(Action::Make { kind, .. }) => {
                let (count, first) = self.handles.entry((kind, call.site)).or_default();
                (*count, *first) = (*count + 1, first.or(Some(CallRef { action: None, ..call })));
            }
            Some(Action::Free { kind, made_at, .. }) => {
                self.handles.entry((kind, made_at)).or_default().0 -= 1
            }
            Some(Action::Failure { class: ErrorClass::Truncate, .. }) => {
                self.truncated.entry(call.site).or_insert(call);
            }
            Some(Action::Failure { class, .. }) => found.add(Kind::FailedCall, (&[call], &[]), 1, |run| {
                let how = match class {
                    ErrorClass::Thrown => "failed, and its error handler threw an exception".into(),
                    ErrorClass::Other => "returned an error".into(),
                    class => format!("returned {}", format!("MPI_ERR_{class:?}").to_uppercase()),
                };
                Story::new(format!("Rank {}'s {} {how}.", call.rank, call.phrase(run)), [call])
            }),
            _ => {}
        }
    }

    pub fn end(&mut self, request: RequestId) {
        if self.requests.remove(&request).is_none() {
            self.ended_early.insert(request);
        }
    }
}

fn leak(kind: HandleKind) -> (Kind, &'static str) {
    match kind {
        HandleKind::Communicator => (Kind::CommunicatorLeak, "communicator"),
        HandleKind::Window => (Kind::WindowLeak, "window"),
        HandleKind::File => (Kind::FileLeak, "file"),
        HandleKind::Datatype => (Kind::DatatypeLeak, "datatype"),
        HandleKind::PersistentRequest => (Kind::PersistentRequestLeak, "persistent request"),
        HandleKind::Group => (Kind::GroupLeak, "group"),
        HandleKind::Op => (Kind::OpLeak, "operation"),
        HandleKind::Info => (Kind::InfoLeak, "info object"),
        HandleKind::Errhandler => (Kind::ErrhandlerLeak, "error handler"),
        HandleKind::Keyval => (Kind::KeyvalLeak, "attribute key"),
        HandleKind::Session => (Kind::SessionLeak, "session"),
    }
}

fn report_request_leak(call: CallRef, times: u64, found: &mut Collector<'_>) {
    found.add(Kind::RequestLeak, (&[call], &[]), times, |run| {
        Story::new(format!("Rank {} never completes what {} starts.", call.rank, call.phrase(run)), [call])
    });
}

/// Reports the leaked requests of the finished ranks that have dropped events, from their checkpoints.
pub(crate) fn report_leaks_without_events(found: &mut Collector<'_>) {
    let has_dropped = |rank: &&Rank| rank.is_complete() && rank.trace.header.dropped.count() > 0;
    for rank in found.run.ranks.iter().filter(has_dropped) {
        for (call, times) in crate::hang::unended_requests(rank) {
            report_request_leak(call, times, found);
        }
    }
}

impl Replay<'_, '_> {
    /// Reports what the ranks that finished have not completed or freed. An operation that has no
    /// partner either is reported for that alone.
    pub fn report_leaks(&mut self) {
        for (rank, player) in self.run.ranks.iter().zip(&self.players) {
            if player.gapped || !rank.is_complete() {
                continue;
            }
            let matched =
                player.requests.iter().map(|(request, &id)| (request, &self.operations[id as usize]));
            let matched = matched
                .filter(|(_, operation)| operation.met)
                .map(|(request, operation)| (request, &operation.call));
            let mut open: Vec<_> = matched.chain(&player.holdings.requests).collect();
            open.retain(|(request, _)| !player.holdings.ended_early.contains(request));
            open.sort_by_key(|(request, _)| **request);
            open.dedup_by_key(|(request, call)| (request.thread, call.start, call.function, call.site));
            for (_, &call) in open {
                report_request_leak(call, 1, self.found);
            }
            for (&(kind, _), &(count, first)) in &player.holdings.handles {
                let (Ok(count @ 1..), Some(call), (kind, noun)) = (u64::try_from(count), first, leak(kind))
                else {
                    continue;
                };
                self.found.add(kind, (&[call], &[]), count, |run| {
                    let handles = units::plural(count, noun);
                    Story::new(
                        format!("Rank {} never frees {handles} from {}.", call.rank, call.phrase(run)),
                        [call],
                    )
                });
            }
        }
    }

    /// Reports the truncations that MPI told of and whose sends the trace does not have.
    pub fn report_truncations(&mut self) {
        if self.found.of_kind(Kind::Truncation).next().is_some() {
            return;
        }
        for &call in self.players.iter().flat_map(|player| player.holdings.truncated.values()) {
            self.found.add(Kind::Truncation, (&[call], &[]), 1, |run| {
                Story::new(
                    format!(
                        "Rank {}'s {} gets a message that is too long for its buffer.",
                        call.rank,
                        call.phrase(run)
                    ),
                    [call],
                )
            });
        }
    }
}

/// An argument that every MPI refuses.
fn invalid_argument(rank: &Rank, action: &Action) -> Option<&'static str> {
    let is_absent =
        |comm, peer: Peer| peer.rank().zip(rank.peers(comm)).is_some_and(|(peer, all)| peer.0 >= all.len());
    match *action {
        Action::Send(Transfer { message, .. })
        | Action::Receive(Transfer { message, .. })
        | Action::Probe(message)
            if is_absent(message.comm, message.peer) =>
        {
            Some("The communicator has no such rank.")
        }
        Action::Send(send) if send.message.peer == Peer::None => Some("The destination is negative."),
        Action::Send(send) if send.message.tag == Tag::ANY => Some("The tag is negative."),
        Action::Collective(entered) if is_absent(entered.comm, entered.root) => {
            Some("The communicator has no such root.")
        }
        _ => None,
    }
}

/// Reports the ranks that left the program without `MPI_Finalize`, given the last call of each.
pub(crate) fn report_exits(last_calls: &[Option<CallRef>], found: &mut Collector<'_>) {
    let run = found.run;
    let explained = [Kind::Truncation, Kind::CollectiveMismatch]
        .into_iter()
        .any(|kind| found.of_kind(kind).next().is_some());
    for (rank, last) in run.ranks.iter().zip(last_calls) {
        let inside = rank.open_calls().last();
        let invalid = inside
            .and_then(|event| event.shape.actions.iter().find_map(|action| invalid_argument(rank, action)));
        let inside = inside.map(|event| CallRef::of(rank, &event, event.shape.actions.first()));
        // With MPI_ERRORS_ARE_FATAL a call fails by ending its process, in one way or the other.
        let why = match (&rank.trace.ending, inside) {
            (Ending::Died | Ending::Exited, _) if invalid.is_some() => invalid,
            (Ending::Exited, Some(_)) if explained => None,
            (Ending::Exited, Some(_)) if rank.trace.threads.len() == 1 => Some("Its error output says why."),
            (Ending::Exited, _) => {
                report_exit(rank, *last, found);
                None
            }
            _ => None,
        };
        if let Some((call, why)) = inside.zip(why) {
            found.add(Kind::FailedCall, (&[call], &[]), 1, |run| {
                Story::new(format!("Rank {} ended in {}. {why}", call.rank, call.phrase(run)), [call])
            });
        }
    }
}

fn report_exit(rank: &Rank, last: Option<CallRef>, found: &mut Collector<'_>) {
    // Only an open session keeps MPI running after `MPI_Finalize`.
    let (kind, lacking) = match last.map(|call| call.function) {
        Some(Function::Finalize) => (Kind::SessionLeak, "MPI_Session_finalize"),
        _ => (Kind::MissingFinalize, "finalising MPI"),
    };
    found.add(kind, (&[], last.as_slice()), 1, |run| {
        let after = last.map_or(String::new(), |call| format!(", after {}", call.phrase(run)));
        Story::new(format!("Rank {} exits without {lacking}{after}.", rank.id()), last)
    });
}

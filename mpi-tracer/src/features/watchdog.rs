//! Notices a thread that stays in one call, for `MPITRACE_HANG_TIMEOUT` and for a schedule.

use std::time::{Duration, Instant};

use trace_format::*;

use super::steer;
use crate::flusher::FLUSHER;
use crate::state::{RECORDER, Recorder};
use crate::sys::messages::{quoted, say};
use crate::sys::process;

/// More time than this between two looks means that the job was suspended, which is no waiting.
const LONGEST_STEP: Duration = Duration::from_secs(2);
/// The exit status of a rank whose schedule cannot be followed: `EX_DATAERR`.
const UNFIT: i32 = 65;

/// Compares what the threads are doing from one tick to the next.
#[derive(Default)]
pub struct Watchdog {
    /// What each thread was doing at the last look, and for how long it had been.
    seen: Vec<(Activity, Duration)>,
    looked: Option<Instant>,
    has_spoken: bool,
}

impl Watchdog {
    /// Takes a look. It ends the process if a schedule has kept it waiting for too long.
    pub fn look(&mut self, threads: &[Activity]) {
        let Some(recorder) = RECORDER.get() else { return };
        let timeout = recorder.config.hang_timeout.filter(|_| !self.has_spoken);
        if timeout.is_none() && !steer::is_on() {
            return;
        }
        let step =
            self.looked.replace(Instant::now()).map_or(Duration::ZERO, |at| at.elapsed().min(LONGEST_STEP));
        let waited = |now: &Activity| {
            let before = self.seen.iter().find(|(before, _)| is_still_waiting(before, now));
            (now.clone(), before.map_or(Duration::ZERO, |(_, waited)| *waited + step))
        };
        self.seen = threads.iter().map(waited).collect();
        let Some((thread, waited)) = self.seen.iter().max_by_key(|(_, waited)| *waited) else { return };
        if timeout.is_some_and(|timeout| *waited >= timeout) {
            self.has_spoken = true;
            say(format!("{}. To see why: {}", stay(recorder, thread, *waited), command(recorder)));
        }
        if let Some((wildcard, from)) = steer::overdue(*waited) {
            say(format!(
                "{}, and the schedule keeps `{wildcard}` for rank {from}. Either the schedule does not fit \
                 the program, or this is the deadlock that it leads to; {} tells which. Ending the job, \
                 as the schedule's `patience` asks",
                stay(recorder, thread, *waited),
                command(recorder)
            ));
            // The rings outlive the process, as after a kill.
            process::exit_at_once(UNFIT);
        }
    }
}

fn is_still_waiting(before: &Activity, now: &Activity) -> bool {
    let in_one_call = !now.calls.is_empty() && now.calls == before.calls;
    let polls_on = !before.folds.is_empty() && now.folds != before.folds;
    before.thread == now.thread && before.next_event == now.next_event && (in_one_call || polls_on)
}

fn command(recorder: &Recorder) -> String {
    let folder = FLUSHER.get().map(|flusher| flusher.folder_as_typed(&recorder.config));
    format!("trace-tools check {}", quoted(&folder.unwrap_or_default()))
}

/// `rank 0 has been in MPI_Recv (from rank 1, tag 7) for 600 s`.
fn stay(recorder: &Recorder, thread: &Activity, waited: Duration) -> String {
    let polled = thread.folds.iter().max_by_key(|fold| fold.span.calls).map(|fold| &fold.shape);
    let shape = thread.calls.last().map(|call| &call.shape).or(polled).map_or(&[][..], Vec::as_slice);
    let function_of = |shape: &[u64]| shape.first().map(|&head| Head(head).with(&[]).function);
    let is_poll = thread.folds.iter().any(|fold| function_of(&fold.shape) == function_of(shape));
    let (verb, function) =
        (if is_poll { "polling with" } else { "in" }, function_of(shape).map_or("MPI", Function::name));
    let mut peers: Vec<String> = Action::all_of(shape).filter_map(peer).collect();
    if peers.len() > 3 {
        let more = format!("{} more", peers.len() - 3);
        peers.splice(3.., [more]);
    }
    let peers = if peers.is_empty() { String::new() } else { format!(" ({})", peers.join("; ")) };
    format!("rank {} has been {verb} {function}{peers} for {} s", recorder.rank, waited.as_secs())
}

/// Whom an action waits for. The flusher has no table of communicators, so ranks are as the call has them.
fn peer(action: Action) -> Option<String> {
    let (way, message) = match action {
        Action::Send(send) => ("to", send.message),
        Action::Receive(Transfer { message, .. }) | Action::Probe(message) => ("from", message),
        Action::Request(Request { operation: Operation::Send, message, .. }) => ("to", message),
        Action::Request(Request { operation: Operation::Receive, message, .. }) => ("from", message),
        Action::Request(news) => return Some(format!("for {}", news.function)),
        Action::Collective(Collective { comm: CommId::WORLD, .. }) => {
            return Some("on MPI_COMM_WORLD".into());
        }
        _ => return None,
    };
    let rank = match message.peer {
        Peer::Rank(rank) if message.comm == CommId::WORLD => format!("rank {rank}"),
        Peer::Rank(rank) => format!("rank {rank} of its communicator"),
        Peer::Any => "any rank".into(),
        _ => return None,
    };
    let tag = if message.tag == Tag::ANY { "any tag".into() } else { format!("tag {}", message.tag) };
    Some(format!("{way} {rank}, {tag}"))
}

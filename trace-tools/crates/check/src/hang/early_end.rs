//! Why a job has ended early where no rule of MPI explains that: a crash, a lack of memory, or for no known reason.
//!
//! It comes after all other checks, since their findings are more specific. The ranks that a launcher kills once
//! one has failed are in no finding.

use rustc_hash::FxHashSet;
use trace_base::order::Order;
use trace_base::units::RankSet;
use trace_format::file::Ending;
use trace_format::*;
use trace_load::Rank;

use super::Scene;
use super::states::{Doing, doing};
use super::waits::{SECOND, cpu};
use super::whereabouts::{Whereabouts, crash_of};
use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::{EarlyEnd, Fault, Kind};

/// A job stands still once it has made no call for so long, and for twice as long as ever before.
const STANDSTILL: Nanos = Nanos(2 * SECOND.0);
/// A rank that was last heard of so long before the others were told to end has died before that.
const HEAD_START: Nanos = Nanos(SECOND.0 / 2);
/// A finding shows the places of so many groups of ranks.
const SHOWN_PLACES: usize = 8;

pub(crate) fn report(scene: &Scene<'_>, found: &mut Collector<'_>) {
    report_crashes(scene, found);
    let run = scene.run;
    if found.explains_an_end(None) {
        return;
    } else if run.ranks.iter().any(|rank| rank.trace.ending == Ending::Aborted) {
        return report_aborts(scene, found);
    }
    if let Some(call) = run.ranks.iter().filter_map(given_up_in).min_by_key(|call| call.end) {
        return found.add_call(Kind::FailedCall, call, 1, Fault::EndedInside);
    }
    let short_of_memory = |&at: &usize| run.ranks[at].trace.state.memory.map(|memory| (at, memory));
    let silent = Vec::from_iter((0..run.ranks.len()).filter(|&at| has_died_silently(&run.ranks[at])));
    // The kernel kills the process that has the most.
    if let Some((at, memory)) = silent.iter().filter_map(short_of_memory).max_by_key(|(_, it)| it.resident) {
        let end = EarlyEnd::OutOfMemory(run.ranks[at].id(), memory);
        let call = scene.place_or_last_call(at);
        return found.add(Kind::OutOfMemory, (call.as_slice(), &[]), 1, |_| scene.story(end, call));
    }
    if let Some(end) = unexplained(scene, &silent).filter(|_| !run.is_running()) {
        report_unexplained(scene, end, found);
    }
}

fn report_crashes(scene: &Scene<'_>, found: &mut Collector<'_>) {
    let explained = |rank: &Rank, crash: Crash| {
        let is_in_call = rank.open_calls().next().is_some();
        let is_in_mpi = rank.trace.backtraces().any(|(it, _)| it.has_last_words && it.is_in_mpi);
        // An error handler may call `abort`, and a user may send any signal to a job that hangs.
        let may_follow = match crash.cause {
            CrashCause::RaisedByMpi => return true,
            CrashCause::Sent => true,
            CrashCause::Raised | CrashCause::Unknown => is_in_mpi || is_in_call,
            _ => is_in_mpi,
        };
        may_follow && found.explains_an_end(Some(rank.id())) || has_lost_its_stack(rank, found)
    };
    let crashes = scene.run.ranks.iter().enumerate().filter_map(|(at, rank)| {
        crash_of(rank).filter(|&crash| !explained(rank, crash)).map(|crash| (at, rank, crash))
    });
    for (at, rank, crash) in Vec::from_iter(crashes) {
        let place = Whereabouts::at_end(rank);
        let call = place.map(|place| place.call).or_else(|| scene.place_or_last_call(at));
        found.add(Kind::Crash, (call.as_slice(), &[]), 1, |run| {
            let callee = place.and_then(|place| place.callee(run));
            let end = EarlyEnd::Crash { rank: rank.id(), crash, callee, has_stack: place.is_some() };
            scene.story(end, call)
        });
    }
}

/// Whether a buffer has run over its memory, and the rank has then crashed with its callers unknown.
fn has_lost_its_stack(rank: &Rank, found: &Collector<'_>) -> bool {
    let definitions = &rank.trace.definitions;
    let is_overrun = |it: &Objection| it.breach.gravity == Gravity::Invalid && it.breach.flaw.is_overrun();
    let is_whole = |place: Whereabouts<'_>| {
        let path = found.run.path(rank, place.call.site);
        path.cut != Some(Cut::Unwalkable) && path.site.is_known()
    };
    definitions.objections.values().any(is_overrun) && !Whereabouts::at_end(rank).is_some_and(is_whole)
}

/// One finding for each place that has called `MPI_Abort`, told by the first rank there. With the code 0, a program
/// says that it has ended well.
fn report_aborts(scene: &Scene<'_>, found: &mut Collector<'_>) {
    let abort = |rank: &Rank| {
        let event = rank.open_calls().find(|event| event.shape.function == Function::Abort)?;
        let action @ &Action::Value(code) = event.shape.actions.first()? else { return None };
        (code != 0).then(|| (CallRef::of(rank, &event, Some(action)), code))
    };
    let mut aborts = Vec::from_iter(scene.run.ranks.iter().filter_map(abort));
    aborts.order_by_key(|(call, _)| call.start);
    for (call, code) in aborts {
        found.add(Kind::Aborted, (&[call], &[]), 1, |_| scene.story(EarlyEnd::Aborted(code), [call]));
    }
}

/// The call in which MPI itself has ended a rank, by `abort` or `_exit`.
fn given_up_in(rank: &Rank) -> Option<CallRef> {
    let is_by_mpi = match rank.trace.state.last_words? {
        LastWords::Crashed(crash) => crash.cause == CrashCause::RaisedByMpi,
        LastWords::ExitedAtOnce(_) => {
            rank.trace.backtraces().any(|(it, _)| it.has_last_words && it.is_in_mpi)
        }
        LastWords::Terminated => false,
    };
    Some(Whereabouts::at_end(rank)?.call).filter(|_| is_by_mpi)
}

/// Whether a rank is dead and has not said why, as after `SIGKILL`. A damaged file may only have lost its end.
fn has_died_silently(rank: &Rank) -> bool {
    rank.trace.ending == Ending::Died && rank.trace.state.last_words.is_none() && rank.problems().is_empty()
}

/// What is known of the end of a job, unless it was ended from outside while it made progress.
fn unexplained(scene: &Scene<'_>, silent: &[usize]) -> Option<EarlyEnd> {
    let run = scene.run;
    let exited_at_once = |rank: &Rank| match rank.trace.state.last_words? {
        LastWords::ExitedAtOnce(status) => Some((rank.last_heard(), rank.id(), status)),
        _ => None,
    };
    if let Some((_, rank, status)) = run.ranks.iter().filter_map(exited_at_once).min() {
        return Some(EarlyEnd::ExitedAtOnce(rank, status));
    }
    let dead = Vec::from_iter((0..run.ranks.len()).filter(|&at| run.ranks[at].trace.ending == Ending::Died));
    let ids = |ranks: &[usize]| RankSet::from_iter(ranks.iter().map(|&at| run.ranks[at].id()));
    if dead.iter().any(|&at| scene.waits[at].iter().any(|wait| is_start(wait.call.function))) {
        return Some(EarlyEnd::InStart(run.missing_ranks()));
    }

    // A rank that a signal has left no time to write anything does not show when that came.
    let has_said_when = |rank: &&Rank| match rank.trace.state.phase {
        Phase::Killed => rank.trace.backtraces().any(|(backtrace, _)| backtrace.has_last_words),
        _ => rank.trace.ending == Ending::Finished,
    };
    let outlived_until = run.ranks.iter().filter(has_said_when).map(Rank::last_heard).max();
    let went_first = |&at: &usize| {
        let rank = &run.ranks[at];
        !rank.trace.tail_unknown && outlived_until.is_some_and(|end| rank.last_heard() + HEAD_START <= end)
    };
    let first = Vec::from_iter(silent.iter().copied().filter(went_first));
    let standstill = standstill(scene, &dead);
    match standstill {
        _ if !first.is_empty() && standstill.is_none() => Some(EarlyEnd::Vanished(ids(&first))),
        Some(time) => {
            let outside = Vec::from_iter(dead.iter().copied().filter(|&at| scene.waits[at].is_empty()));
            Some(EarlyEnd::Standstill { time, outside: ids(&outside) })
        }
        // Within its first second a job has shown no progress, and hardly anybody would end it.
        None => (!silent.is_empty() && run.wall() < SECOND).then(|| EarlyEnd::Vanished(ids(silent))),
    }
}

fn is_start(function: Function) -> bool {
    matches!(function, Function::Init | Function::Init_thread | Function::Session_init)
}

/// For how long none of the `dead` had begun or ended a call, if that is unusually long. Ranks that all compute
/// may be making progress.
fn standstill(scene: &Scene<'_>, dead: &[usize]) -> Option<Nanos> {
    let quiet = |&at: &usize| {
        let (state, _, time) = doing(scene, at);
        let is_recording = state != Doing::Unknown && !scene.run.ranks[at].is_partial();
        let is_known = is_recording || !scene.waits[at].is_empty();
        let time = if scene.waits[at].is_empty() { scene.nows[at] } else { time };
        if is_known { time.min(scene.nows[at] - scene.ledgers[at].last_return) } else { Nanos(0) }
    };
    let time = dead.iter().map(quiet).min()?;
    let usual = dead.iter().map(|&at| scene.ledgers[at].longest_pause).max()?;
    let is_waiting = dead.iter().any(|&at| !scene.waits[at].is_empty());
    let is_asleep = dead.iter().all(|&at| cpu(&scene.run.ranks[at]).is_some_and(|share| share < 0.01));
    (time >= STANDSTILL.max(usual * 2) && (is_waiting || is_asleep)).then_some(time)
}

/// Its calls are where the ranks were, one for each place, with the suspects first.
fn report_unexplained(scene: &Scene<'_>, end: EarlyEnd, found: &mut Collector<'_>) {
    let suspects = match &end {
        EarlyEnd::ExitedAtOnce(rank, _) => RankSet::from_iter([*rank]),
        EarlyEnd::Vanished(ranks) | EarlyEnd::Standstill { outside: ranks, .. } => ranks.clone(),
        _ => RankSet::default(),
    };
    let suspects = FxHashSet::from_iter(suspects.iter());
    let dead = (0..scene.run.ranks.len()).filter(|&at| scene.run.ranks[at].trace.ending == Ending::Died);
    let mut calls = Vec::from_iter(dead.filter_map(|at| scene.place_or_last_call(at)));
    calls.order_by_key(|call| !suspects.contains(&call.rank));
    let mut places = FxHashSet::default();
    let shown = calls.iter().filter(|call| places.insert(found.place(call))).take(SHOWN_PLACES);
    let story = scene.story(end, shown.copied());
    found.add(Kind::UnexplainedEnd, (&[], &calls), 1, |_| story);
}

impl Scene<'_> {
    fn story(&self, end: EarlyEnd, calls: impl IntoIterator<Item = CallRef>) -> Story {
        let calls = Vec::from_iter(calls);
        let is_unseen =
            |&rank: &WorldRank| self.run.position(rank).is_some_and(|at| self.whereabouts(at).is_empty());
        let unseen = calls.iter().map(|call| call.rank).filter(is_unseen).collect();
        Story::new(Fault::EarlyEnd(end, unseen), calls)
    }

    fn place_or_last_call(&self, at: usize) -> Option<CallRef> {
        self.whereabouts(at).first().map(|place| place.call).or(self.ledgers[at].last)
    }
}

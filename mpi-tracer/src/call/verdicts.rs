//! Has a call's arguments judged by the [`rules`], and puts what is wrong into the trace.

use std::ffi::c_int;

use trace_format::ring::Producer;
use trace_format::{Answer, Breach, BufferUse, ErrorClass, Flaw, Function, Gravity, Head};

use super::thread::{Thread, ThreadState};
use super::way::Way;
use crate::abi::{Handle, RawCall};
use crate::rules::{self, Claim, Claimant, Judge, Rule};
use crate::sites::{self, PathId};
use crate::state::RECORDER;

fn verdict(way: Way<'_>, state: &mut ThreadState, claims: Option<&mut Vec<Claim>>) -> Option<Box<Breach>> {
    let (args, function) = (way.args, way.row.function);
    let judge = Judge {
        function,
        args,
        recorder: way.thread.recorder,
        tables: Some(&mut state.handles),
        frame_ends: state.paths.frame_ends(args.raw.caller()),
        claims,
        is_nested: way.level.depth > 0,
        breach: None,
    };
    judge.verdict(rules::of(function))
}

/// Judges a call that MPI has not seen yet.
pub(super) fn beforehand(way: Way<'_>, (head, path): (Head, PathId), state: &mut ThreadState) {
    let (recorder, mut claims) = (way.thread.recorder, Vec::new());
    let breach = verdict(way, state, (recorder.rank.0 < BufferUse::RANKS).then_some(&mut claims));
    // A buffer that runs over its variable may run into the call's other buffer.
    let may_have_deeper_cause =
        |it: &Breach| it.gravity < Gravity::Invalid || matches!(it.flaw, Flaw::Aliases(_));
    if breach.as_deref().is_none_or(may_have_deeper_cause) {
        let claimant = Claimant { head, path, caller: way.args.raw.caller(), recorder };
        claims.iter().for_each(|claim| _ = claim.look_into(&claimant, &mut state.paths, &mut state.producer));
    }
    if let Some(breach) = breach {
        rules::object(head, *breach, Answer::Awaited, &mut state.producer);
    }
}

/// Judges a call that has failed. It may have hit the cache, and so not have been judged yet.
pub(super) fn after_failure(way: Way<'_>, head: Head, class: ErrorClass, state: &mut ThreadState) {
    let blames_no_argument = matches!(
        class,
        ErrorClass::Other | ErrorClass::Truncate | ErrorClass::RmaSync | ErrorClass::RmaRange
    );
    if let Some(breach) =
        verdict(way, state, None).filter(|it| it.gravity == Gravity::Invalid || !blames_no_argument)
    {
        rules::object(head, *breach, Answer::Refused, &mut state.producer);
    }
}

/// Notes a flaw of the request at `index` of a wait, test or start, which a hit has come upon.
#[cold]
#[inline(never)]
pub(super) fn of_request(head: Head, (index, handle): (usize, Handle), flaw: Flaw, producer: &mut Producer) {
    rules::object(
        head,
        rules::request_breach(head.function(), index, handle, flaw),
        Answer::Awaited,
        producer,
    );
}

/// Applies a rule to a local call, unless MPI itself has made that.
#[inline(always)]
pub fn judge_local(
    thread: Option<&Thread>,
    function: Function,
    rule: Option<Rule>,
    call: RawCall<'_>,
) -> Option<Box<Breach>> {
    let (recorder, level) = (RECORDER.get()?, thread.map(Thread::level));
    if level.is_some_and(|level| level.is_busy()) {
        return None;
    }
    let mut state = thread.map(|thread| thread.state.try_borrow_mut()).transpose().ok()?;
    let judge = Judge {
        function,
        args: call.on(recorder.abi),
        recorder,
        tables: state.as_mut().map(|state| &mut state.handles),
        frame_ends: &[],
        claims: None,
        is_nested: level.is_some_and(|level| level.depth > 0),
        breach: None,
    };
    judge.verdict(rule)
}

/// Notes a breach by a call that is no event: before it is made, and again with the `code` that it has returned.
/// Says whether that was news.
pub fn object_to_local(
    thread: &Thread,
    function: Function,
    call: RawCall<'_>,
    breach: Breach,
    code: Option<c_int>,
) -> Option<bool> {
    let ThreadState { producer, paths, features, .. } = &mut *thread.state.try_borrow_mut().ok()?;
    let path = paths.find(call.caller(), thread.callback.get(), producer)?;
    let head = Head::new(function, sites::site(path, features.regions.innermost(), producer), 0);
    let answer =
        code.map_or(Answer::Awaited, |code| if code == 0 { Answer::Accepted } else { Answer::Refused });
    Some(rules::object(head, breach, answer, producer))
}

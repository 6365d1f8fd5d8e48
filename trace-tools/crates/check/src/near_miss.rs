//! A send and a receive that would match but for one argument.

use trace_format::{Action, Tag};
use trace_load::Run;

use crate::Mismatch;
use crate::call_ref::CallRef;

/// The candidate that comes nearest to being the partner of `call`. The sends are all to the receiver.
pub(crate) fn nearest<'a>(
    run: &Run,
    call: &CallRef,
    candidates: impl IntoIterator<Item = &'a CallRef>,
) -> Option<(CallRef, Mismatch)> {
    let compare = |candidate: &CallRef| {
        let argument = match call.action {
            Some(Action::Send(_)) => only_difference(run, call, candidate),
            _ => only_difference(run, candidate, call),
        };
        Some((*candidate, argument?))
    };
    candidates.into_iter().filter_map(compare).min_by_key(|(_, argument)| *argument)
}

fn only_difference(run: &Run, send: &CallRef, receive: &CallRef) -> Option<Mismatch> {
    let (sent, asked, receiver) = (send.message()?, receive.message()?, receive.owner(run));
    let arguments = [
        (Mismatch::Tag, asked.tag != Tag::ANY && asked.tag != sent.tag),
        (Mismatch::Communicator, receiver.comm(asked.comm) != send.owner(run).comm(sent.comm)),
        (Mismatch::Source, receive.named_peer(receiver).is_some_and(|source| source != send.rank)),
    ];
    let mut differing = arguments.into_iter().filter_map(|(argument, differs)| differs.then_some(argument));
    differing.next().filter(|_| differing.next().is_none())
}

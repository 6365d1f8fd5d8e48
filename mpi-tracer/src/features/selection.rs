//! Leaves calls out of the trace, and keeps count of them as [`trace_format::Recording`] describes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use trace_format::ring::Producer;
use trace_format::*;

use super::{sampler, steer, teams};
use crate::handles::{COUNTED, Handles, Queues, TO_BE_COUNTED, Tally};
use crate::settings::{Settings, is_always_recorded};
use crate::state;
use crate::sys::biased_lock::Access;

static PAUSED: AtomicBool = AtomicBool::new(false);
static IN_USE: AtomicBool = AtomicBool::new(false);

/// Defines what the rank leaves out from the start.
pub fn start(settings: &Settings, now: Ticks, producer: &mut Producer, tally: &mut Tally) {
    if !settings.excluded.is_empty() {
        IN_USE.store(true, Relaxed);
        producer.define(&Definition::Excluded(settings.excluded.iter().copied().collect()));
    }
    switch(!settings.starts_paused, now, producer, tally);
}

/// Pauses or resumes, for all threads.
pub fn switch(on: bool, now: Ticks, producer: &mut Producer, tally: &mut Tally) {
    if PAUSED.swap(!on, Relaxed) == on {
        IN_USE.store(true, Relaxed);
        tally.is_paused = !on;
        state::end_epoch();
        sampler::note_switch(now, on);
        teams::cut(now);
        producer.define(&Definition::Switch(now, on));
    }
}

pub fn is_paused() -> bool {
    PAUSED.load(Relaxed)
}

/// Whether any call is, or ever was, left out.
pub fn is_in_use() -> bool {
    IN_USE.load(Relaxed)
}

/// Whether a call that begins now is left out.
pub fn hides(settings: &Settings, function: Function) -> bool {
    (is_paused() || settings.excluded.contains(&function.base())) && !is_always_recorded(function)
}

/// The thread that an unrecorded call with these actions starts its requests as.
pub fn stand_in(actions: &[Action]) -> ThreadId {
    let has_wildcard = |message: &Message| message.peer == Peer::Any || message.tag == Tag::ANY;
    let is_open = |action: &Action| match action {
        Action::Receive(it) => it.pending && it.mode != Mode::Matched && has_wildcard(&it.message),
        _ => false,
    };
    if actions.iter().any(is_open) { TO_BE_COUNTED } else { COUNTED }
}

/// The turn in matching that the action at `index` takes, if it takes one. Its call has this [`stand_in`].
fn turn(actions: &[Action], index: usize, stand_in: ThreadId) -> Option<(Queues, Tag)> {
    let is_matched_probe =
        matches!(actions.first(), Some(Action::Receive(Transfer { mode: Mode::Matched, .. })));
    let (operation, message, channel) = match actions[index] {
        Action::Send(send) => (Operation::Send, send.message, send.channel),
        Action::Receive(it) if it.pending && !is_matched_probe && stand_in == COUNTED => {
            (Operation::Receive, it.message, it.channel)
        }
        Action::Received(message) => (Operation::Receive, message, 0),
        Action::Found(message) if is_matched_probe => (Operation::Receive, message, 0),
        Action::Collective(it) => (Operation::Collective, Message::on(it.comm), it.channel),
        _ => return None,
    };
    Some((Queues::of(operation, &message, channel)?, message.tag))
}

/// Counts the turns in matching that an unrecorded call has taken. Gives its [`stand_in`].
pub fn count(actions: &[Action], tally: &mut Tally) -> ThreadId {
    let stand_in = stand_in(actions);
    for (queues, tag) in (0..actions.len()).filter_map(|index| turn(actions, index, stand_in)) {
        tally.add(queues, tag, 1);
    }
    stand_in
}

/// What [`count`] does for the calls of one template, worked out once.
#[derive(Default)]
pub struct Omission {
    /// The place of each action that takes a turn, its queues, and its tag in the template.
    turns: Vec<(usize, Queues, Tag)>,
    /// Whether the trace needs nothing of such a call, and none has a wildcard unless its tag is one.
    is_plain: bool,
}

impl Omission {
    /// Counts the turns of a variant of `template`, and gives its stand-in, unless there is more to do than that.
    #[inline(always)]
    pub fn count(
        &mut self,
        template: &mut Template,
        variant: &[TagAndSize],
        handles: &mut Access<Handles>,
    ) -> Option<ThreadId> {
        if template.take_change() {
            self.work_out(template);
        }
        if !self.is_plain {
            return None;
        }
        if !self.turns.is_empty() {
            self.take_turns(variant, handles)?;
        }
        Some(COUNTED)
    }

    #[inline(never)]
    fn take_turns(&self, variant: &[TagAndSize], handles: &mut Access<Handles>) -> Option<()> {
        let tally = &mut handles.lock().in_flight.skipped;
        let (first, queues, _) = self.turns[0];
        let has_any_tag = queues.operation() == Operation::Receive
            && variant.get(first).is_some_and(|it| it.tag() == Tag::ANY);
        if has_any_tag || tally.is_full() {
            return None;
        }
        for &(index, queues, tag) in &self.turns {
            tally.add(queues, variant.get(index).map_or(tag, |value| value.tag()), 1);
        }
        Some(())
    }

    #[inline(never)]
    fn work_out(&mut self, template: &Template) {
        let actions = Vec::from_iter(template.actions(&[]));
        let turn = |index| turn(&actions, index, COUNTED).map(|(queues, tag)| (index, queues, tag));
        self.turns = (0..actions.len()).filter_map(turn).collect();
        self.is_plain =
            stand_in(&actions) == COUNTED && !actions.iter().any(outlives_its_call) && !steer::is_on();
    }
}

/// Whether the trace needs this action even if its call is left out.
pub fn outlives_its_call(action: &Action) -> bool {
    match action {
        Action::Request(news) => news.verb.ends() && news.request != RequestRef::Unrecorded,
        Action::Make { .. } | Action::Free { .. } => true,
        _ => false,
    }
}

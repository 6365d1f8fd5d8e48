//! Leaves calls out of the trace, and keeps count of them as [`trace_format::Recording`] describes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use trace_format::ring::Producer;
use trace_format::*;

use super::settings::{Settings, is_always_recorded};

/// The threads to which the requests of unrecorded calls are put down in the handle tables. A receive
/// takes its turn where it is posted, but which queue a wildcard's turn is in shows only at its end.
const COUNTED: ThreadId = ThreadId(u32::MAX);
const TO_BE_COUNTED: ThreadId = ThreadId(u32::MAX - 1);

/// The counts are written after so many excluded calls, so that a reader holds few in suspense,
/// and in a pause when they are for so many queues.
const MOST_UNWRITTEN: usize = 256;

static PAUSED: AtomicBool = AtomicBool::new(false);
static EVER_HID: AtomicBool = AtomicBool::new(false);
/// It is the process's, since one thread may go on where another left off.
static TALLY: Mutex<Tally> = Mutex::new(Tally { queues: BTreeMap::new(), calls: 0 });

type Queue = (CommId, Operation, Peer, Tag, u16);

struct Tally {
    queues: BTreeMap<Queue, i32>,
    calls: usize,
}

fn tally() -> MutexGuard<'static, Tally> {
    TALLY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Defines what the rank leaves out from the start.
pub fn start(settings: &Settings, now: Ticks, producer: &mut Producer) {
    if !settings.excluded.is_empty() {
        producer.define(&Definition::Excluded(settings.excluded.iter().copied().collect()));
    }
    switch(!settings.starts_paused, now, producer);
}

/// Pauses or resumes, for all threads.
pub fn switch(on: bool, now: Ticks, producer: &mut Producer) {
    if PAUSED.swap(!on, Relaxed) == on {
        super::switch_on();
        super::sampler::note_switch(now, on);
        producer.define(&Definition::Switch(now, on));
    }
}

#[inline]
pub fn is_paused() -> bool {
    PAUSED.load(Relaxed)
}

/// Whether a call that begins now is left out.
#[inline]
pub fn hides(settings: &Settings, function: Function) -> bool {
    let hidden =
        (is_paused() || settings.excluded.contains(&function.base())) && !is_always_recorded(function);
    if hidden && !ever_hid() {
        EVER_HID.store(true, Relaxed);
    }
    hidden
}

/// Whether recorded calls may have to do with unrecorded ones.
#[inline]
pub fn ever_hid() -> bool {
    EVER_HID.load(Relaxed)
}

fn is_wildcard(message: &Message) -> bool {
    message.peer == Peer::Any || message.tag == Tag::ANY
}

/// The thread that an unrecorded call with these actions starts its requests as.
pub fn stand_in(actions: &[Action]) -> ThreadId {
    let open = |action: &Action| matches!(action, Action::Receive(it) if it.pending && it.mode != Mode::Matched && is_wildcard(&it.message));
    if actions.iter().any(open) { TO_BE_COUNTED } else { COUNTED }
}

fn owner(request: RequestRef) -> Option<ThreadId> {
    if let RequestRef::Id(id) = request { Some(id.thread) } else { None }
}

/// Undoes the short form, which a call that posed as `thread` uses for that thread's requests.
pub fn spell_out(actions: &mut [Action], thread: ThreadId) {
    for action in actions {
        if let Action::Request(Request { request: request @ RequestRef::Back(_), verb, .. }) = action
            && verb.ends()
        {
            *request = RequestRef::Id(RequestId { thread, number: 0 });
        }
    }
}

/// Makes the references to requests what a reader expects. `thread` and `next` are the producer's.
pub fn mend_references(actions: &mut [Action], thread: ThreadId, next: u64) {
    for action in actions {
        if let Action::Request(Request { request, .. }) | Action::Claim { request, .. } = action {
            *request = match *request {
                RequestRef::Id(RequestId { thread: COUNTED | TO_BE_COUNTED, .. }) => RequestRef::Unrecorded,
                RequestRef::Id(id) => RequestRef::to(id, thread, next),
                short => short,
            };
        }
    }
}

/// Counts the turns that a finished call took and no event will show. `stand_in` is that of an unrecorded call.
pub fn count(actions: &[Action], stand_in: Option<ThreadId>) {
    let mut matched = false;
    for action in actions {
        let turn = |operation, message: &Message, channel, count| {
            if message.peer.rank().is_some() || operation == Operation::Collective {
                let mut tally = tally();
                let sum = tally
                    .queues
                    .entry((message.comm, operation, message.peer, message.tag, channel))
                    .or_default();
                *sum += count;
                // A long pause needs no writing until a count is about to overflow.
                tally.calls += if *sum == i32::MAX { MOST_UNWRITTEN } else { usize::from(!is_paused()) };
            }
        };
        match (action, stand_in) {
            (Action::Request(news), _) => match (owner(news.request), news.operation, news.verb) {
                (Some(TO_BE_COUNTED), Operation::Receive, Verb::Completed | Verb::Failed) => {
                    turn(Operation::Receive, &news.message, 0, 1);
                }
                (Some(COUNTED), Operation::Receive, Verb::Cancelled)
                | (Some(COUNTED | TO_BE_COUNTED), Operation::Send, Verb::Cancelled) => {
                    turn(news.operation, &news.message, 0, -1);
                }
                _ => {}
            },
            (_, None) => {}
            (Action::Send(send), _) => turn(Operation::Send, &send.message, send.channel, 1),
            (Action::Receive(Transfer { mode: Mode::Matched, .. }), _) => matched = true,
            (Action::Receive(receive), Some(COUNTED)) if receive.pending => {
                turn(Operation::Receive, &receive.message, receive.channel, 1);
            }
            (Action::Received(message), _) => turn(Operation::Receive, message, 0, 1),
            (Action::Found(message), _) if matched => turn(Operation::Receive, message, 0, 1),
            (Action::Collective(it), _) => turn(Operation::Collective, &Message::on(it.comm), it.channel, 1),
            _ => {}
        }
    }
}

/// Whether the trace needs this action even if its call is left out. References must be mended.
pub fn outlives_its_call(action: &Action) -> bool {
    match action {
        Action::Request(news) => news.verb.ends() && news.request != RequestRef::Unrecorded,
        Action::Make { .. } | Action::Free { .. } => true,
        _ => false,
    }
}

/// Takes the counts that must be written before an event with these actions, or `all` of them.
pub fn due(actions: &[Action], all: bool) -> Vec<Action> {
    let mut tally = tally();
    if tally.queues.is_empty() {
        return Vec::new();
    }
    let all = all || tally.calls.max(tally.queues.len()) >= MOST_UNWRITTEN;
    let follows = |&(comm, operation, ..): &Queue| {
        actions.iter().filter(|action| action.comm() == Some(comm)).any(|action| match action {
            Action::Send(_) => operation == Operation::Send,
            Action::Receive(_) | Action::Probe(_) => operation == Operation::Receive,
            Action::Collective(_) => operation == Operation::Collective,
            Action::Free { kind, .. } => *kind != HandleKind::PersistentRequest,
            _ => false,
        })
    };
    if all {
        tally.calls = 0;
    }
    let taken =
        tally.queues.extract_if(.., |queue, _| all || follows(queue)).filter(|(_, count)| *count != 0);
    let skipped = |((comm, operation, peer, tag, channel), count)| Skipped {
        operation,
        comm,
        peer,
        tag,
        channel,
        count,
    };
    taken.map(skipped).map(Action::Skipped).collect()
}

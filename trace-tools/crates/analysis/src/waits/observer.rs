//! The single calls, messages and waits, for those who want more than the sums.

use std::ops::Range;

use trace_format::{Event, Nanos, ThreadId, WorldRank};
use trace_load::Rank;
use trace_replay::{Ended, Envelope, Side};

use super::{CallSite, Pattern, Stamp, Stretch};

/// Is told of calls, messages and waits as the replay comes to them. Only each rank's calls come in order.
pub trait Observer {
    /// A call that the filter keeps has ended these operations, and waited so long itself.
    fn call(&mut self, _rank: &Rank, _event: &Event<'_>, _ended: Ended<'_, Stamp>, _waited: Nanos) {}

    /// The same for a call that the filter leaves out.
    fn other_call(&mut self, _rank: &Rank, _event: &Event<'_>, _ended: Ended<'_, Stamp>, _waited: Nanos) {}

    /// A message has arrived in the call `completion`. The filter does not apply.
    fn message(
        &mut self,
        _envelope: &Envelope,
        _send: &Side<Stamp>,
        _receive: &Side<Stamp>,
        _completion: &Event<'_>,
    ) {
    }

    /// A wait that the filter keeps.
    fn wait(&mut self, _wait: &Wait) {}

    /// A segment of the critical path. They come from the last to the first.
    fn critical(&mut self, _rank: WorldRank, _span: Range<Nanos>) {}

    /// After the replay: how much of the waiting that this observer was told of a stretch has caused.
    fn caused(&mut self, _rank: WorldRank, _stretch: Stretch, _time: Nanos) {}

    /// After the replay: the time that the critical path spends in a stretch.
    fn critical_stretch(&mut self, _rank: WorldRank, _stretch: Stretch, _time: Nanos) {}
}

/// One wait.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    /// Who waits.
    pub rank: WorldRank,
    /// On which thread.
    pub thread: ThreadId,
    /// In which call, or in the polls that lead up to it.
    pub call: CallSite,
    /// From when until the partner begins.
    pub span: Range<Nanos>,
    /// How much of that counts: not work between polls, nor what another thread has waited already.
    pub time: Nanos,
    /// Its kind.
    pub pattern: Pattern,
    /// The rank and thread that it waits for, and their late call.
    pub partner: (WorldRank, ThreadId, CallSite),
    /// The work that is most to blame.
    pub cause: (WorldRank, Stretch),
    /// When that work was done. Where the wait is too short to be followed back, only its end is known.
    pub cause_span: Range<Nanos>,
}

/// The observer of a replay, if it has one. With one type for all, the replay is compiled only once.
pub(super) type Watcher<'a> = Option<&'a mut dyn Observer>;

impl Observer for () {}

impl<A: Observer, B: Observer> Observer for (A, B) {
    fn call(&mut self, rank: &Rank, event: &Event<'_>, ended: Ended<'_, Stamp>, waited: Nanos) {
        self.0.call(rank, event, ended.clone(), waited);
        self.1.call(rank, event, ended, waited);
    }

    fn other_call(&mut self, rank: &Rank, event: &Event<'_>, ended: Ended<'_, Stamp>, waited: Nanos) {
        self.0.other_call(rank, event, ended.clone(), waited);
        self.1.other_call(rank, event, ended, waited);
    }

    fn message(
        &mut self,
        envelope: &Envelope,
        send: &Side<Stamp>,
        receive: &Side<Stamp>,
        completion: &Event<'_>,
    ) {
        self.0.message(envelope, send, receive, completion);
        self.1.message(envelope, send, receive, completion);
    }

    fn wait(&mut self, wait: &Wait) {
        self.0.wait(wait);
        self.1.wait(wait);
    }

    fn critical(&mut self, rank: WorldRank, span: Range<Nanos>) {
        self.0.critical(rank, span.clone());
        self.1.critical(rank, span);
    }

    fn caused(&mut self, rank: WorldRank, stretch: Stretch, time: Nanos) {
        self.0.caused(rank, stretch, time);
        self.1.caused(rank, stretch, time);
    }

    fn critical_stretch(&mut self, rank: WorldRank, stretch: Stretch, time: Nanos) {
        self.0.critical_stretch(rank, stretch, time);
        self.1.critical_stretch(rank, stretch, time);
    }
}

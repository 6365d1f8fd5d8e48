//! Cuts a rank's time into pieces: the code between two calls, and the calls themselves.
//!
//! A rank computes while none of its threads is in MPI. A loop of failed polls that only spins or
//! sleeps belongs to the call that ends it.

use std::ops::Range;

use trace_base::units;
use trace_format::file::Loss;
use trace_format::*;
use trace_load::Rank;

use super::polls::{Idling, Polls};
use super::stretches::site_of;
use super::{CallSite, Stretch};
use crate::spans::overlap;

/// Stands for the call that would have ended the last stretch of a rank that did not finish.
pub(super) const END_OF_TRACE: CallSite = (Function::Finalize, SiteId(u32::MAX));

/// One passage through a stretch.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub stretch: Stretch,
    pub span: Range<Nanos>,
    /// The part of the span that went into failed polls.
    pub polled: Nanos,
    /// The part that went into plain files.
    pub in_files: Nanos,
}

pub(crate) struct Timeline<'a> {
    /// The end of the last piece so far.
    now: Nanos,
    /// The call that was left last.
    pub last: CallSite,
    inside: u32,
    /// The time in plain files since then.
    in_files: Nanos,
    polls: Vec<Polls>,
    /// The polls that led up to the call that was left last.
    pub(super) led_up: Option<Polls>,
    idling: Idling<'a>,
}

impl<'a> Timeline<'a> {
    pub fn new(rank: &'a Rank) -> Self {
        let now = rank.run_time().start.max(rank.events_since().unwrap_or_default());
        Self {
            now,
            last: (Function::Init, SiteId::NONE),
            inside: 0,
            in_files: Nanos(0),
            polls: Vec::new(),
            led_up: None,
            idling: Idling::new(rank),
        }
    }

    /// The computation that ends as a thread enters a call.
    #[inline(always)]
    pub fn enter(&mut self, event: &Event<'_>) -> Option<Piece> {
        if event.shape.failed_poll {
            Polls::add(&mut self.polls, event);
            return None;
        }
        if event.shape.function.is_mpi() {
            self.reach(Some(event.thread), event.start, site_of(event))
        } else {
            self.in_files += self.time_in_files(event);
            None
        }
    }

    /// The time that an event's accesses to plain files take from the rank's computation.
    #[inline(always)]
    pub fn time_in_files(&self, event: &Event<'_>) -> Nanos {
        let counts = event.shape.function.is_plain_file() && event.shape.depth == 0 && self.inside == 0;
        if counts { event.time } else { Nanos(0) }
    }

    #[inline(always)]
    fn reach(&mut self, thread: Option<ThreadId>, time: Nanos, to: CallSite) -> Option<Piece> {
        let (time, polled) =
            if self.polls.is_empty() { (time, Nanos(0)) } else { self.judge_polls(thread, time, to) };
        self.inside += 1;
        let in_files = std::mem::take(&mut self.in_files);
        if self.inside > 1 || time <= self.now {
            return None;
        }
        let span = std::mem::replace(&mut self.now, time)..time;
        let in_files = in_files.min(span.end - span.start - polled);
        Some(Piece { stretch: Stretch { from: Some(self.last), to }, span, polled, in_files })
    }

    /// When the computation before a call at `time` ends, and how much of it went into failed polls.
    #[inline(never)]
    fn judge_polls(&mut self, thread: Option<ThreadId>, time: Nanos, to: CallSite) -> (Nanos, Nanos) {
        let Some(polls) = self.polls.iter_mut().find(|polls| thread.is_none_or(|own| own == polls.thread))
        else {
            return (time, Nanos(0));
        };
        polls.idle = self.idling.judge(polls, time, thread.map(|_| to.0));
        if polls.idle { (polls.span.start, Nanos(0)) } else { (time, polls.time) }
    }

    #[inline(never)]
    fn close_polls(&mut self, thread: ThreadId) {
        let at = self.polls.iter().position(|polls| polls.thread == thread);
        self.led_up = at.map(|at| self.polls.swap_remove(at));
    }

    /// The time in MPI that ends as a thread leaves a call.
    #[inline(always)]
    pub fn leave(&mut self, event: &Event<'_>) -> Option<Piece> {
        if event.shape.failed_poll || !event.shape.function.is_mpi() {
            return None;
        }
        if self.polls.is_empty() {
            self.led_up = None
        } else {
            self.close_polls(event.thread)
        }
        let span = self.now..self.now.max(event.end);
        (self.now, self.last, self.inside) = (span.end, site_of(event), self.inside.saturating_sub(1));
        Some(Piece {
            stretch: Stretch { from: None, to: self.last },
            span,
            polled: Nanos(0),
            in_files: Nanos(0),
        })
    }

    /// What is left of a rank that never reached `MPI_Finalize`: computation, then a call or an idle loop
    /// of polls that it was in.
    pub fn finish(&mut self, rank: &Rank) -> impl Iterator<Item = Piece> + use<> {
        let end = rank.run_time().end;
        let computed = self.reach(None, end, END_OF_TRACE);
        let polling = self.polls.iter().find(|polls| polls.idle).map(|polls| polls.first);
        let stuck = rank.open_calls().next().map(|call| site_of(&call)).or(polling);
        let stuck = stuck.map(|to| Stretch { from: None, to });
        let stuck = stuck.map(|stretch| Piece {
            stretch,
            span: self.now..end.max(self.now),
            polled: Nanos(0),
            in_files: Nanos(0),
        });
        computed.into_iter().chain(stuck)
    }

    /// The share of an idle loop before the call that was left last which was spent inside the polls.
    #[inline]
    pub fn polled_share(&self) -> f64 {
        let share =
            |polls: &Polls| units::share(polls.time.0, (polls.span.end - polls.span.start).0).min(1.0);
        self.led_up.as_ref().filter(|polls| polls.idle).map_or(0.0, share)
    }

    /// Whether no thread is in a call or a loop of polls.
    pub fn is_outside(&self) -> bool {
        self.inside == 0 && self.polls.is_empty()
    }
}

/// The part of a rank's run time that counts: within the window, and neither paused nor lost.
pub(crate) enum Counted {
    One(Range<Nanos>),
    /// In order.
    Parts(Vec<Range<Nanos>>),
}

impl Counted {
    pub fn new(rank: &Rank, window: &Range<Nanos>) -> Self {
        let lost = rank.problems().into_iter().filter_map(|problem| match problem.loss {
            Loss::Events { since, until, .. } => Some(since..until),
            _ => None,
        });
        let time = |ticks: Ticks| rank.timebase.time(ticks.min(rank.trace.last_heard));
        let holes = rank.trace.definitions.recording.pauses().chain(lost);
        let mut holes: Vec<_> = holes.map(|hole| (time(hole.start), time(hole.end))).collect();
        holes.sort_unstable();
        let run = rank.run_time();
        let (mut start, end, mut parts) = (run.start.max(window.start), run.end.min(window.end), Vec::new());
        for (from, to) in holes.into_iter().chain([(end, end)]) {
            parts.extend(Some(start..from.min(end)).filter(|part| !part.is_empty()));
            start = start.max(to);
        }
        if let [only] = &parts[..] { Self::One(only.clone()) } else { Self::Parts(parts) }
    }

    /// How much of `span` counts.
    #[inline(always)]
    pub fn within(&self, span: &Range<Nanos>) -> Nanos {
        match self {
            Self::One(only) => overlap(only, span),
            Self::Parts(parts) => overlap_of_parts(parts, span.clone()),
        }
    }
}

#[inline(never)]
fn overlap_of_parts(parts: &[Range<Nanos>], span: Range<Nanos>) -> Nanos {
    let later = &parts[parts.partition_point(|part| part.end <= span.start)..];
    later.iter().take_while(|part| part.start < span.end).map(|part| overlap(part, &span)).sum()
}

//! The timeline's rows, with their single calls, messages and waits.

use std::cmp::Reverse;
use std::ops::Range;

use serde::Serialize;
use trace_base::order::Order;
use trace_format::*;

use super::census::visit_calls;
use super::forms::Forms;
use super::layout::{Track, life};
use super::names::Names;
use super::recorder::{Recorded, Recorder};
use crate::profile::further_callers;
use crate::threads::idle_shares;
use crate::waits::{Pattern, Wait};

/// A thread, or some whole ranks.
pub struct Row {
    /// Whose it is.
    pub heading: Heading,
    /// In the order of their starts, the outer first.
    pub calls: Vec<Call>,
    /// The messages that arrive, in that order.
    pub arrows: Vec<Arrow>,
    /// In the order of their ends.
    pub waits: Vec<WaitMark>,
    /// In order.
    pub critical_path: Vec<Range<Nanos>>,
}

/// What is known of a row as a whole.
#[derive(Clone, Serialize)]
pub struct Heading {
    /// Its lowest rank.
    pub first: WorldRank,
    /// Its highest.
    pub last: WorldRank,
    /// Absent where it has whole ranks, and so no single calls.
    pub thread: Option<ThreadId>,
    /// Absent if the ranks are on several.
    host: Option<String>,
    /// From the first that is known of it to the last.
    life: [Nanos; 2],
    /// In the row of a rank's first thread: the time of which `profile` takes the rank's shares.
    measured: Option<Measured>,
    /// In a rank's first row, the thousandths of its threads' time in which they idle, if there are teams.
    idle: Option<Vec<u16>>,
}

/// When a rank's time counts.
#[derive(Clone, Serialize)]
struct Measured {
    run: Range<Nanos>,
    pauses: Vec<Range<Nanos>>,
    further_callers: Vec<Range<Nanos>>,
}

/// One call, or a fold of failed polls.
#[derive(Clone, Copy)]
pub struct Call {
    /// When it begins.
    pub start: Nanos,
    /// When it ends.
    pub end: Nanos,
    /// The time inside MPI.
    pub time: Nanos,
    /// For how many calls it stands.
    pub calls: u64,
    /// The number of its form.
    pub form: u32,
}

/// A message.
#[derive(Clone, Copy)]
pub struct Arrow {
    /// The sender's row.
    pub from: u32,
    /// When the call that sends it begins.
    pub sent: Nanos,
    /// When the call in which it arrives ends.
    pub received: Nanos,
    /// Its size.
    pub bytes: Bytes,
    /// Its tag.
    pub tag: Tag,
}

/// A wait.
#[derive(Clone)]
pub struct WaitMark {
    /// Who waits.
    pub rank: WorldRank,
    /// The row of its thread.
    pub row: u32,
    /// From when until the partner's call begins.
    pub span: Range<Nanos>,
    /// How much of that counts.
    pub time: Nanos,
    /// Its pattern.
    pub pattern: Pattern,
    /// The kind of the call that waits.
    pub kind: u32,
    /// The rank and thread whose call ends it, and the kind of that call.
    pub partner: (WorldRank, ThreadId, u32),
    /// The rank that is most to blame, and the number of its code.
    pub cause: (WorldRank, u32),
    /// When that code ran. Of a short wait only the end is known.
    pub cause_span: Range<Nanos>,
}

impl Recorder<'_> {
    pub(super) fn row(
        &self,
        track: &Track<'_>,
        recorded: Recorded,
        names: &mut Names,
        forms: &mut Forms,
    ) -> Row {
        let Recorded { mut arrows, mut waits, mut critical_path, .. } = recorded;
        arrows
            .sort_unstable_by_key(|arrow| (arrow.received, arrow.from, arrow.sent, arrow.tag.0, arrow.bytes));
        waits.order_by_key(|wait| wait.span.end);
        critical_path.order_by_key(|span| span.start);
        Row {
            heading: self.heading(track),
            calls: self.calls(track, names, forms),
            arrows,
            waits: waits.iter().filter_map(|wait| self.mark(wait, names)).collect(),
            critical_path,
        }
    }

    fn heading(&self, Track { ranks, thread }: &Track<'_>) -> Heading {
        let idle = || idle_shares(ranks, &self.layout.home, self.layout.idle_step());
        let idle = thread.is_none_or(|thread| thread == ThreadId(0)).then(idle).flatten();
        let (first, last) = (ranks[0], ranks[ranks.len() - 1]);
        let lives = || ranks.iter().map(|rank| life(rank));
        let has_one_host = ranks.iter().all(|rank| rank.host == first.host);
        Heading {
            first: first.id(),
            last: last.id(),
            thread: *thread,
            host: has_one_host.then(|| self.run.hosts[first.host].clone()),
            life: [lives().map(|life| life.start).min(), lives().map(|life| life.end).max()]
                .map(Option::unwrap_or_default),
            measured: (*thread == Some(ThreadId(0))).then(|| Measured {
                run: first.run_time(),
                pauses: first.pauses().collect(),
                further_callers: further_callers(first),
            }),
            idle: idle.map(|shares| shares.iter().map(|share| (share * 1000.0).round() as u16).collect()),
        }
    }

    fn calls(&self, track: &Track<'_>, names: &mut Names, forms: &mut Forms) -> Vec<Call> {
        let Some(thread) = track.thread else { return Vec::new() };
        let (run, rank, mut all) = (self.run, track.ranks[0], Vec::new());
        let kept = self.filter.on(run, rank);
        visit_calls(
            rank,
            &self.layout.windows,
            |&Event { ref shape, start, end, time, calls, thread: own, .. }, finished| {
                if own == thread && kept.keeps_shape(shape) {
                    all.push(Call {
                        start,
                        end,
                        time,
                        calls,
                        form: forms.number(run, rank, shape, finished, names),
                    });
                }
            },
        );
        all.sort_by_key(|call| (call.start, Reverse(call.end)));
        all
    }

    pub(super) fn mark(&self, wait: &Wait, names: &mut Names) -> Option<WaitMark> {
        let (run, (partner, thread, late_call)) = (self.run, wait.partner);
        Some(WaitMark {
            rank: wait.rank,
            row: self.layout.row(wait.rank, wait.thread)?,
            span: wait.span.clone(),
            time: wait.time,
            pattern: wait.pattern,
            kind: names.kind(run, run.rank(wait.rank)?, wait.call, None),
            partner: (partner, thread, names.kind(run, run.rank(partner)?, late_call, None)),
            cause: (wait.cause.0, names.code(run, wait.cause)),
            cause_span: wait.cause_span.clone(),
        })
    }
}

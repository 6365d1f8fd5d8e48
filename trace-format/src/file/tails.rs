//! The end of an unfinished rank's trace: the events that only its rings have, and the calls that it was in.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::trace::Body;
use super::{Loss, ReadError};
use crate::codec::block::{Batch, Encoder};
use crate::codec::segment::{self, Position, Progress};
use crate::codec::words::decode_shape;
use crate::ring::Remainder;
use crate::*;

/// What a thread was doing when the rank was last heard of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadState {
    /// The thread.
    pub thread: ThreadId,
    /// The number of its events.
    pub events: u64,
    /// How many of its last events are folds that were still open: it has done nothing since but poll.
    pub open_folds: usize,
    /// The calls that it was in, outermost first. They are in no block.
    pub calls: Vec<OpenCall>,
}

/// A call that has not returned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenCall {
    /// When it began.
    pub start: Ticks,
    head: Head,
    actions: Vec<Action>,
    next_request: u64,
}

impl OpenCall {
    /// What is known of it before its outcome.
    pub fn shape(&self) -> Shape<'_> {
        self.head.with(&self.actions)
    }
}

impl ThreadState {
    /// The calls in progress as events that end at `now`, outermost first.
    pub fn open_events(&self, timebase: Timebase, now: Ticks) -> impl Iterator<Item = Event<'_>> {
        self.calls.iter().map(move |call| {
            let (start, end) = (timebase.time(call.start), timebase.time(now.max(call.start)));
            let (thread, number, next_request) = (self.thread, self.events, call.next_request);
            Event {
                thread,
                number,
                shape: call.shape(),
                start,
                end,
                time: end - start,
                calls: 1,
                next_request,
            }
        })
    }
}

/// A ring's activity with its truncated shapes made whole, where the flusher has `reported` the same
/// calls and polls. A ring does not list the requests of a long array.
fn completed(mut activity: Activity, reported: &[Activity]) -> Activity {
    let is_same =
        |other: &&Activity| (other.thread, other.next_event) == (activity.thread, activity.next_event);
    let Some(reported) = reported.iter().find(is_same) else { return activity };
    let is_whole_form = |whole: &[u64], cut: &[u64]| {
        whole.first().is_some_and(|&head| head & Head::TRUNCATED == 0 && head | Head::TRUNCATED == cut[0])
    };
    for (call, whole) in activity.calls.iter_mut().zip(&reported.calls) {
        if call.start == whole.start && is_whole_form(&whole.shape, &call.shape) {
            call.shape.clone_from(&whole.shape);
        }
    }
    for (fold, whole) in activity.folds.iter_mut().zip(&reported.folds) {
        if is_whole_form(&whole.shape, &fold.shape) {
            fold.shape.clone_from(&whole.shape);
        }
    }
    activity
}

/// What a rank's rings say besides their events.
pub(super) struct RingEnds {
    /// What each thread had begun.
    pub activities: Vec<Activity>,
    /// The rings that could not be read to their end.
    pub damaged: Vec<PathBuf>,
}

/// Gives `take` the events of the rings from `next_events` on, which it moves past them.
/// `reported` is what the flusher last said of the threads.
pub(super) fn read_rings(
    rings: &[Remainder],
    reported: &[Activity],
    next_events: &mut BTreeMap<ThreadId, u64>,
    mut take: impl FnMut(&Batch<'_>) -> io::Result<()>,
) -> io::Result<RingEnds> {
    let (mut encoder, mut progress) = (Encoder::new()?, Progress::default());
    let mut ends = RingEnds { activities: Vec::new(), damaged: Vec::new() };
    for ring in rings {
        let mut sound = true;
        for (position, words) in &ring.segments {
            let next = next_events.entry(position.thread).or_default();
            progress.restart(*position);
            take(&encoder.encode(words, &mut progress, *next)?)?;
            *next = progress.position.event.max(*next);
            sound &= progress.offset == words.len();
        }
        if !sound {
            ends.damaged.push(ring.path.clone());
            continue;
        }
        let Position { event, request, .. } = progress.position;
        let activity =
            ring.activity.clone().map(|activity| activity.numbered(ring.untimed.clone(), event, request));
        ends.activities.extend(activity.map(|activity| completed(activity, reported)));
    }
    Ok(ends)
}

impl RankTrace {
    /// For each thread, the number of the first event after those of its blocks.
    pub(super) fn next_events(&self) -> BTreeMap<ThreadId, u64> {
        let mut next_events = self.header.dropped.events.clone();
        for BlockRef { summary, .. } in &self.blocks {
            let next = next_events.entry(summary.thread).or_default();
            *next = summary.end_event().max(*next);
        }
        next_events
    }

    /// Adds the events that only the rings have, and what each thread had begun.
    pub(super) fn add_tails(&mut self, rings: Vec<Remainder>) -> Result<(), ReadError> {
        let mut activities = std::mem::take(&mut self.state.threads);
        if rings.is_empty() && activities.is_empty() {
            return Ok(());
        }
        let mut next_events = self.next_events();
        if !rings.is_empty() {
            let ends = read_rings(&rings, &activities, &mut next_events, |batch| {
                self.add_batch(batch);
                Ok(())
            })?;
            activities = ends.activities;
            ends.damaged.into_iter().for_each(|ring| self.lose(Loss::Ring(ring)));
        }
        let (mut encoder, mut progress) = (Encoder::new()?, Progress::default());
        for activity in activities {
            let (thread, events) = (activity.thread, next_events.get(&activity.thread).copied().unwrap_or(0));
            if activity.next_event != events {
                self.threads.push(ThreadState { thread, events, open_folds: 0, calls: Vec::new() });
                continue;
            }
            let request = activity.next_request;
            progress.restart(Position { thread, event: events, request, time: Ticks(0) });
            // A fold may be as long as a segment, so each has its own.
            for Fold { shape, span } in &activity.folds {
                let words =
                    [&[segment::shape_lead(shape)], &shape[..], &segment::long_call(0, *span)].concat();
                progress.restart(progress.position);
                self.add_batch(&encoder.encode(&words, &mut progress, 0)?);
            }
            let calls = activity.calls.iter().map_while(|call| {
                let mut actions = Vec::new();
                let head = decode_shape(&call.shape, &mut actions)?;
                Some(OpenCall { start: call.start, head, actions, next_request: call.next_request })
            });
            let open_folds = (progress.position.event - events) as usize;
            self.threads.push(ThreadState {
                thread,
                events: progress.position.event,
                open_folds,
                calls: calls.collect(),
            });
        }
        self.threads.sort_by_key(|state| state.thread);
        Ok(())
    }

    fn add_batch(&mut self, batch: &Batch<'_>) {
        self.definitions.add_encoded(batch.definitions);
        if batch.summary.events > 0 {
            self.blocks.push(BlockRef { summary: batch.summary, body: Body::FromRing(batch.body.into()) });
        }
    }
}

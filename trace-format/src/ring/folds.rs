//! Folds the failed polls of each site into one event, in the ring's header where a crash spares them.
//!
//! A fold is its shape's length, its start, end, time and calls, and then the shape.

use std::sync::atomic::Ordering::Release;

use super::frames::Ticket;
use super::layout::{Cursor, FOLD_HEAD, FOLDS, Geometry, Memory, RUNS, at};
use super::pace::{Estimate, Pace};
use super::producer::Producer;
use super::untimed::UntimedPolls;
use super::words::{Word, holds, load, store, store_all};
use crate::codec::words::{actions_of, width};
use crate::{Fold, Head, Span, Template, Ticks};

const LENGTH: usize = 0;
const START: usize = 1;
const END: usize = 2;
const TIME: usize = 3;
const CALLS: usize = 4;

/// What the producer keeps to itself about the open folds.
#[derive(Default)]
pub struct OpenFolds {
    /// The head of each, and the communicator of its first action.
    keys: [(u64, u32); FOLDS],
    /// Where in each the next action polled is likely to stand, since loops go round in order.
    hints: [usize; FOLDS],
    runs: [Run; RUNS],
    /// Room for the shape of the poll that is being folded, and for that of the fold being closed.
    polled: Vec<u64>,
    closed: Template,
    /// The polls since they were last counted.
    polls: u64,
    /// Whether the time of any is an estimate.
    is_estimated: bool,
}

/// The latest polls of one function, for as long as they go to one fold.
#[derive(Default)]
struct Run {
    /// That fold, and its count of calls after the run's last timed poll.
    fold: Option<(usize, u64)>,
    pace: Pace,
}

/// What a poll needs for the next ones to go untimed.
#[derive(Clone, Copy)]
pub struct Pacing {
    /// Which of the [`RUNS`] is that of its function.
    pub run: usize,
    /// The longest that one round of a loop may take for its polls to go untimed.
    pub close: Ticks,
}

impl Producer {
    /// Ends a call that polled and found nothing, with the actions that it was entered with.
    ///
    /// With `pacing`, it may allow a number of polls that are just like this one to go untimed.
    pub fn fold(
        &mut self,
        ticket: Ticket,
        head: Head,
        end: Ticks,
        pacing: Option<Pacing>,
    ) -> Option<UntimedPolls> {
        let (mut shape, span) = (std::mem::take(&mut self.folds.polled), Span::call(ticket.start, end));
        if self.entered_shape(ticket, &mut shape).is_none() {
            shape = vec![head.0 | Head::TRUNCATED];
        }
        let key = (shape[0], shape.get(1).map_or(0, |lead| (lead >> 32) as u32));
        let open = &self.folds.keys[..self.cursor.folds().end.min(FOLDS)];
        let found = open.iter().position(|&open| open == key);
        let index = found.unwrap_or_else(|| self.open_fold(key, span.start));
        self.widen(index, &shape);
        self.folds.polled = shape;

        let untimed = pacing.map_or(0, |Pacing { run, .. }| self.settle(run, span.start));
        let fold = self.fold_words(index);
        store(&fold[END], span.end.0);
        store(&fold[TIME], load(&fold[TIME]).wrapping_add(span.time.0));
        store(&fold[CALLS], load(&fold[CALLS]) + 1);
        self.folds.polls += 1;
        self.leave(ticket);
        pacing.and_then(|pacing| self.grant(pacing, index, untimed, span))
    }

    /// The failed polls, timed or not, since this was last asked.
    pub fn take_count_of_polls(&mut self) -> u64 {
        std::mem::take(&mut self.folds.polls)
    }

    /// Ends a run whose last untimed poll came back at `end` with something. Gives that poll's start.
    pub fn end_run(&mut self, run: usize, end: Ticks) -> Ticks {
        let untimed = self.untimed(run);
        let start = self.folds.runs[run].pace.interrupted(untimed, end);
        self.settle(run, start);
        start
    }

    /// How many polls of a run have gone untimed since its last timed one.
    fn untimed(&self, run: usize) -> u64 {
        let since = |(index, counted): (usize, u64)| load(&self.fold_words(index)[CALLS]) - counted;
        self.folds.runs[run].fold.map_or(0, since)
    }

    /// Adds the time of a run's untimed polls, which ended before `next`, to its fold, and allows no more
    /// of them. Gives their number.
    fn settle(&mut self, run: usize, next: Ticks) -> u64 {
        let untimed = self.untimed(run);
        store(&self.header[at::LIMITS + run], 0);
        if let (Some((index, counted)), 1..) = (self.folds.runs[run].fold, untimed) {
            let Estimate { time, end } = self.folds.runs[run].pace.estimate(untimed, next);
            let fold = self.fold_words(index);
            store(&fold[TIME], load(&fold[TIME]).wrapping_add(time.0));
            store(&fold[END], load(&fold[END]).max(end.0));
            self.folds.runs[run].fold = Some((index, counted + untimed));
            self.folds.polls += untimed;
            self.folds.is_estimated = true;
        }
        untimed
    }

    /// Notes a timed poll that followed so many `untimed` ones, and decides how many may follow it.
    fn grant(&mut self, pacing: Pacing, index: usize, untimed: u64, poll: Span) -> Option<UntimedPolls> {
        let count = &self.fold_words(index)[CALLS];
        let (run, calls) = (&mut self.folds.runs[pacing.run], load(count));
        let goes_on = run.fold.replace((index, calls)) == Some((index, calls - 1));
        if !goes_on {
            run.pace.restart();
        }
        let granted = run.pace.timed(if goes_on { untimed } else { 0 }, poll, pacing.close);
        store(&self.header[at::LIMITS + pacing.run], calls + granted);
        (granted > 0).then(|| UntimedPolls::new(self.header, count, index))
    }

    #[inline(always)]
    fn fold_words(&self, index: usize) -> &'static [Word] {
        &self.ring.words[self.ring.geometry.fold(index)..][..self.ring.geometry.fold_words]
    }

    /// Opens a fold without actions or calls. The cursor that has it is not yet published.
    fn open_fold(&mut self, key: (u64, u32), start: Ticks) -> usize {
        if self.cursor.folds().end == FOLDS {
            self.close_folds(start);
        }
        let index = self.cursor.folds().end;
        (self.folds.keys[index], self.folds.hints[index]) = (key, 0);
        store_all(self.fold_words(index), [1, start.0, start.0, 0, 0, key.0 | Head::FAILED_POLL]);
        self.cursor.0 += Cursor::ONE_OPENED;
        index
    }

    /// Adds to a fold whichever of the actions of `shape` it lacks.
    fn widen(&mut self, index: usize, shape: &[u64]) {
        let fold = self.fold_words(index);
        let hint = &mut self.folds.hints[index];
        for action in actions_of(shape) {
            if load(&fold[FOLD_HEAD]) & Head::TRUNCATED != 0 {
                return;
            }
            let known = &fold[FOLD_HEAD + 1..FOLD_HEAD + load(&fold[LENGTH]) as usize];
            let stands_at = |at: usize| {
                known.get(at..at + action.len()).is_some_and(|it| holds(it, action.iter().copied()))
            };
            let next = |&at: &usize| known.get(at).map(|lead| at + width(load(lead)));
            let mut places = std::iter::successors(Some(0), next);
            match Some(*hint).filter(|&at| stands_at(at)).or_else(|| places.find(|&at| stands_at(at))) {
                Some(at) => *hint = at + action.len(),
                None => add(fold, action),
            }
        }
    }

    /// Shrinks the times of the open folds until they fit before `next`. A timed poll takes longer than the
    /// untimed ones that it stands for, so the estimates for a loop of several polls can exceed the loop's time.
    fn fit_estimates(&self, next: Ticks) {
        let folds = || self.cursor.folds().map(|index| self.fold_words(index));
        let (mut inside, mut fitting) = (0.0, 1.0_f64);
        for fold in folds().rev() {
            inside += load(&fold[TIME]) as f64;
            fitting = fitting.min((next - Ticks(load(&fold[START]))).0 as f64 / inside);
        }
        folds().for_each(|fold| store(&fold[TIME], (load(&fold[TIME]) as f64 * fitting) as u64));
    }

    /// Turns the open folds into events, because something else begins at `next`.
    #[inline(never)]
    pub(super) fn close_folds(&mut self, next: Ticks) {
        if self.cursor.folds().is_empty() {
            return;
        }
        for run in 0..RUNS {
            if self.folds.runs[run].fold.is_some() {
                self.settle(run, next);
                self.folds.runs[run].fold = None;
            }
        }
        if std::mem::take(&mut self.folds.is_estimated) {
            self.fit_estimates(next);
        }
        let mut closed = std::mem::take(&mut self.folds.closed);
        for index in self.cursor.folds() {
            let fold = self.fold_words(index);
            closed.words.clear();
            closed.words.extend(fold[FOLD_HEAD..][..load(&fold[LENGTH]) as usize].iter().map(load));
            closed.changed(0);
            self.append(&mut closed, span(std::array::from_fn(|at| load(&fold[at]))));
            self.publish(self.cursor.0 + Cursor::ONE_CLOSED);
        }
        self.folds.closed = closed;
        self.publish(self.cursor.0 & !Cursor::FOLD_BITS);
    }
}

/// Appends an action to a fold's shape, or marks that as truncated.
fn add(fold: &[Word], action: &[u64]) {
    let length = load(&fold[LENGTH]) as usize;
    if FOLD_HEAD + length + action.len() <= fold.len() {
        store_all(&fold[FOLD_HEAD + length..], action.iter().copied());
        fold[LENGTH].store((length + action.len()) as u64, Release);
    } else {
        store(&fold[FOLD_HEAD], load(&fold[FOLD_HEAD]) | Head::TRUNCATED);
    }
}

fn span(head: [u64; FOLD_HEAD]) -> Span {
    let (start, end) = (Ticks(head[START]), Ticks(head[END]));
    Span { start, end: end.max(start), time: Ticks(head[TIME]), calls: head[CALLS] }
}

/// Reads one of the open folds.
pub fn read(memory: &impl Memory, geometry: &Geometry, index: usize) -> Option<Fold> {
    let head: [u64; FOLD_HEAD] = memory.read(geometry.fold(index), FOLD_HEAD)?.try_into().ok()?;
    let length = Some(head[LENGTH] as usize)
        .filter(|length| (1..=geometry.fold_words - FOLD_HEAD).contains(length))?;
    Some(Fold { shape: memory.read(geometry.fold(index) + FOLD_HEAD, length)?, span: span(head) })
}

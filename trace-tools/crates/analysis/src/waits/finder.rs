//! The client of the replay: it finds each wait as its call ends, and shares out the blame.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::{Collective, Event, Nanos, prefetch};
use trace_load::{Filter, Rank, RankFilter, Run};
use trace_replay::*;

use super::absences::{self, Absences, Stall};
use super::critical::Jumps;
use super::delay_chain::{Leg, Share};
use super::ledger::Ledger;
use super::observer::Watcher;
use super::polls::Polls;
use super::shared_chain::{SharedChain, Stamp};
use super::stretches::{ByStretch, site_of};
use super::sums::{RankSums, Sums};
use super::timeline::{Counted, Piece, Timeline};
use super::{Pattern, Stretch, Wait, awaiting};
use crate::spans::{overlap, part_within};

pub(super) struct Finder<'a> {
    plan: &'a Plan<'a>,
    filter: &'a Filter,
    pub observer: Watcher<'a>,
    /// Shorter pieces enter a delay chain only as they add up, and shorter waits are not followed back.
    grain: Nanos,
    shares: Vec<Share>,
    pub sums: Sums,
    pub jumps: Jumps,
}

/// An operation, and the partner that it may have waited for.
type Late<'a> = (&'a Operation<Stamp>, &'a Side<Stamp>);

pub(super) struct State<'a> {
    run: &'a Run,
    rank: &'a Rank,
    index: usize,
    filter: Option<RankFilter<'a>>,
    timeline: Timeline<'a>,
    absences: Absences<'a>,
    counted: Counted,
    computed: ByStretch<Nanos>,
    in_files: Nanos,
    ledger: Ledger,
    chain: SharedChain,
    /// The time that the delay chain does not have yet.
    owed: Nanos,
    keys: ByStretch<Option<u64>>,
    /// The end of the last wait on which the rank's progress hung.
    last_jump: Nanos,
}

impl<'a> Finder<'a> {
    pub fn new(plan: &'a Plan<'a>, filter: &'a Filter, observer: Watcher<'a>) -> Self {
        let grain = Nanos((plan.run.wall().0 >> 14).clamp(1, 4_000));
        Self {
            plan,
            filter,
            observer,
            grain,
            shares: Vec::new(),
            sums: Sums::default(),
            jumps: Jumps::new(plan.share.len()),
        }
    }

    /// Accounts for the wait of a call, from `since` on, for one operation's partner. Gives its end.
    #[inline(never)]
    fn wait(
        &mut self,
        state: &mut State<'_>,
        event: &Event<'_>,
        since: Nanos,
        (operation, partner): Late<'_>,
        waited: &mut Nanos,
    ) -> Nanos {
        // Polls that came before an operation was begun were for something else.
        let awaited = |polls: &&Polls| {
            matches!(operation.role, Role::Receive | Role::Probe) || operation.own.start < polls.span.end
        };
        let (polls, end) = (state.timeline.led_up.as_ref().filter(awaited), partner.start.min(event.end));
        let blocked =
            polls.filter(|polls| polls.idle).map_or(event.start, |polls| polls.span.start).max(since)..end;
        let (mut span, mut time) = (blocked.clone(), Nanos(0));
        if let Some(Polls { span: polled, time: spent, idle: false, .. }) = polls {
            span.start = polled.start.max(since);
            time = part_within(&span, polled, *spent);
        }
        if !blocked.is_empty() {
            time += state.ledger.cover(blocked.clone());
            *waited += overlap(&blocked, &(event.start..event.end));
        }
        let began = span.start;
        if let Some((span, time)) = self.kept_part(state, event, span, time) {
            let (pattern, late) = (Pattern::of(operation), (partner.function, partner.site));
            let blamed = self.blame(state, partner, began, time, pattern);
            let (cause, cause_span) = ((blamed.rank, blamed.stretch), blamed.span[0]..blamed.span[1]);
            let rank = state.rank.id();
            let thread = event.thread;
            let partner = (partner.rank, partner.thread, late);
            state.ledger.add(
                Wait { rank, thread, call: site_of(event), span, time, pattern, partner, cause, cause_span },
                &mut self.observer,
            );
        }
        if !blocked.is_empty() && end > state.last_jump {
            self.jumps.add(state.index, end, partner.rank);
            (state.chain, state.owed, state.last_jump) = (partner.stamp.chain.clone(), Nanos(0), end);
        }
        end
    }

    /// Accounts for the time of a call in which a transfer stands still.
    #[inline(never)]
    fn stall(
        &mut self,
        state: &mut State<'_>,
        event: &Event<'_>,
        stall: Stall<'_, Stamp>,
        waited: &mut Nanos,
    ) {
        let Stall { span, partner, absence } = stall;
        let (time, cause) = (state.ledger.cover(span.clone()), (partner.rank, absence.stretch));
        *waited += overlap(&span, &(event.start..event.end));
        if let Some((span, time)) = self.kept_part(state, event, span.clone(), time) {
            self.sums.causes.entry(cause).or_default().0 += time;
            let (rank, thread, call) = (state.rank.id(), event.thread, site_of(event));
            let (pattern, partner) =
                (Pattern::NoProgress, (partner.rank, partner.thread, absence.stretch.to));
            let cause_span = absence.span.clone();
            let wait = Wait { rank, thread, call, span, time, pattern, partner, cause, cause_span };
            state.ledger.add(wait, &mut self.observer);
        }
        if let Some(absent) = state.run.rank(partner.rank).filter(|_| span.end > state.last_jump) {
            self.jumps.add(state.index, span.end, partner.rank);
            (state.chain, state.owed, state.last_jump) = (partner.stamp.chain.clone(), Nanos(0), span.end);
            let (Range { start, end }, stretch) = (absence.span.clone(), absence.stretch);
            let key = stretch.key(state.run, absent);
            state.chain.push(Leg {
                rank: partner.rank,
                stretch,
                key,
                start,
                end,
                time: end - start,
                visits: 1,
            });
        }
    }

    /// The span and time of a wait, as far as the filter keeps it. The span keeps its end, which is where its cause is.
    #[inline]
    fn kept_part(
        &self,
        state: &State<'_>,
        event: &Event<'_>,
        span: Range<Nanos>,
        time: Nanos,
    ) -> Option<(Range<Nanos>, Nanos)> {
        let Some(filter) = &state.filter else { return (time > Nanos(0)).then_some((span, time)) };
        let window = self.filter.window();
        let time = part_within(&window, &span, time);
        (time > Nanos(0) && filter.keeps_shape(&event.shape))
            .then(|| (span.start.max(window.start)..span.end, time))
    }

    /// Books a wait to its causes, and gives the greatest.
    #[inline]
    fn blame(
        &mut self,
        state: &State<'_>,
        partner: &Side<Stamp>,
        began: Nanos,
        time: Nanos,
        pattern: Pattern,
    ) -> Share {
        self.shares.clear();
        if time >= self.grain {
            partner.stamp.chain.blame(&state.chain, began, time, &mut self.shares);
        }
        if self.shares.is_empty() {
            let stretch = Stretch { from: Some(partner.stamp.after), to: (partner.function, partner.site) };
            let span = [partner.start; 2];
            self.shares.push(Share { rank: partner.rank, stretch, time, in_turn: Nanos(0), span });
        }
        let mut greatest = &self.shares[0];
        for share in &self.shares {
            let (caused, in_turn) = self.sums.causes.entry((share.rank, share.stretch)).or_default();
            *caused += share.time;
            *in_turn +=
                if pattern.is_relay() && share.stretch.from.is_some() { share.in_turn } else { Nanos(0) };
            greatest = if share.time > greatest.time { share } else { greatest };
        }
        *greatest
    }
}

impl State<'_> {
    #[inline(always)]
    fn keeps(&self, event: &Event<'_>) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.keeps(event))
    }

    #[inline(always)]
    fn compute(&mut self, Piece { stretch, span, polled, in_files }: &Piece) {
        let mut computed = self.counted.within(span) - *polled;
        if *in_files > Nanos(0) {
            self.in_files += computed.min(*in_files);
            computed = computed - *in_files;
        }
        *self.computed.at(*stretch) += computed;
    }

    #[inline(always)]
    fn extend_chain(&mut self, stretch: Stretch, Range { start, end }: Range<Nanos>, grain: Nanos) {
        self.owed += end - start;
        if self.owed >= grain {
            self.add_leg(stretch, start..end, grain);
        }
    }

    #[inline(never)]
    fn add_leg(&mut self, stretch: Stretch, Range { start, end }: Range<Nanos>, grain: Nanos) {
        // A piece of at least one grain is a leg by itself. The time owed for shorter pieces waits for a leg
        // of its own.
        let time = if end - start >= grain { end - start } else { std::mem::take(&mut self.owed) };
        self.owed = self.owed - time;
        let rank = self.rank.id();
        let key = *self.keys.at(stretch).get_or_insert_with(|| stretch.key(self.run, self.rank));
        self.chain.push(Leg { rank, stretch, key, start: end - time, end, time, visits: 1 });
    }
}

impl<'a> Client for Finder<'a> {
    type Stamp = Stamp;
    type State = State<'a>;

    fn begin(&mut self, rank: &Rank) -> State<'a> {
        let run = self.plan.run;
        let place = run.position(rank.id()).expect("a rank of this run");
        State {
            run: self.plan.run,
            rank: &run.ranks[place],
            index: place - self.plan.share.start,
            filter: (!self.filter.is_empty()).then(|| self.filter.on(run, rank)),
            timeline: Timeline::new(&run.ranks[place]),
            absences: Absences::new(&run.ranks[place]),
            counted: Counted::new(rank, &self.filter.window()),
            computed: ByStretch::default(),
            in_files: Nanos(0),
            ledger: Ledger::new(run.ranks.len()),
            chain: SharedChain::default(),
            owed: Nanos(0),
            keys: ByStretch::default(),
            last_jump: Nanos(0),
        }
    }

    fn prefetch(&self, state: &State<'a>) {
        state.computed.prefetch();
        state.keys.prefetch();
        state.ledger.prefetch();
        self.jumps.prefetch(state.index);
        prefetch(&*state.chain);
    }

    fn outrun(&self, stamp: &mut Stamp) {
        stamp.chain = SharedChain::default();
    }

    #[inline(always)]
    fn enter(&mut self, state: &mut State<'a>, event: &Event<'_>) {
        if let Some(piece) = state.timeline.enter(event) {
            state.compute(&piece);
            state.extend_chain(piece.stretch, piece.span, self.grain);
        }
    }

    #[inline(always)]
    fn stamp(&mut self, state: &mut State<'a>, event: &Event<'_>, start: &Start<'_>) -> Stamp {
        Stamp {
            chain: state.chain.clone(),
            after: state.timeline.last,
            absence: state.absences.after(event, start),
        }
    }

    #[inline(always)]
    fn wants_answer(&self, send: &Start<'_>) -> bool {
        awaiting::wants_answer(send)
    }

    fn scope(&self, entered: &Collective, needed: Scope) -> Scope {
        awaiting::scope(entered, needed)
    }

    #[inline]
    fn patience(&self, _: &State<'a>, _: &Event<'_>, operation: &Operation<Stamp>) -> Patience {
        awaiting::patience(operation)
    }

    #[inline(always)]
    fn leave(&mut self, state: &mut State<'a>, event: &Event<'_>, ended: Ended<'_, Stamp>) {
        let (left, mut waited) = (state.timeline.leave(event), Nanos(0));
        // The last partner of those that the call needs, and of those that receive its sends.
        let (mut needed, mut receiving): (Option<Late<'_>>, Option<Late<'_>>) = (None, None);
        for operation in ended.clone() {
            let Some(partner) = operation.partner.last() else { continue };
            if let (Role::Receive, Some(lane)) = (operation.role, operation.message()) {
                state.ledger.received(partner.start, operation.own.start, &mut self.observer);
                if let Some(observer) = &mut self.observer {
                    observer.message(lane, partner, &operation.own, event);
                }
            }
            let later = |known: Option<Late<'_>>| known.is_none_or(|(_, known)| partner.start > known.start);
            match operation.role {
                Role::Send if later(receiving) => receiving = Some((operation, partner)),
                Role::Send => {}
                _ if later(needed) => needed = Some((operation, partner)),
                _ => {}
            }
        }
        if let Some(piece) = left {
            let has_polled = state.timeline.led_up.is_some();
            let is_late = |(_, partner): &Late<'_>| partner.start > event.start || has_polled;
            let mut since = Nanos(0);
            if let Some(late) = needed.filter(is_late) {
                since = self.wait(state, event, since, late, &mut waited);
            }
            if let Some(late) = receiving.filter(is_late) {
                self.wait(state, event, since, late, &mut waited);
            }
            if absences::may_stall(&piece.span) {
                let begun = [needed, receiving].into_iter().flatten().map(|(_, partner)| partner.start);
                let transfer = begun.fold(piece.span.start, Nanos::max)..piece.span.end;
                if let Some(stall) =
                    absences::stall(ended.clone(), transfer, |stamp| stamp.absence.as_deref())
                {
                    self.stall(state, event, stall, &mut waited);
                }
            }
            state.extend_chain(
                piece.stretch,
                piece.span.start.max(state.last_jump)..piece.span.end,
                self.grain,
            );
            if state.timeline.is_outside() {
                state.ledger.rest();
            }
        }
        match &mut self.observer {
            Some(observer) if state.keeps(event) => observer.call(state.rank, event, ended, waited),
            Some(observer) => observer.other_call(state.rank, event, ended, waited),
            None => {}
        }
    }

    fn finish(&mut self, rank: &Rank, mut state: State<'a>, _: Ended<'_, Stamp>) {
        let mut unfinished = Nanos(0);
        for piece in state.timeline.finish(rank) {
            match piece.stretch.from {
                Some(_) => state.compute(&piece),
                None => unfinished = state.counted.within(&piece.span),
            }
        }
        state.ledger.close(&mut self.observer);
        if !self.filter.keeps_rank(rank.id()) {
            return;
        }
        // Regions, and a compiler's copies of a call, make several stretches of the same code.
        let mut work = FxHashMap::<u64, (Stretch, Nanos)>::default();
        for (stretch, time) in state.computed.iter() {
            work.entry(stretch.key(state.run, rank)).or_insert((stretch, Nanos(0))).1 += time;
        }
        for (key, (stretch, time)) in work {
            self.sums.add_work(key, rank.id(), stretch, time);
        }
        self.sums.ranks.push(RankSums {
            rank: rank.id(),
            run_time: state.counted.within(&rank.run_time()),
            computed: state.computed.iter().map(|(_, time)| time).sum(),
            in_files: state.in_files,
            unfinished,
            waits: state.ledger.rows.entries,
        });
    }
}

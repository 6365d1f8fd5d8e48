//! The client of the replay: it follows how far each lane is ahead of the measured run.

use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use trace_base::small_map::SmallMap;
use trace_base::units::float;
use trace_format::{Collective, Event, Nanos, WorldRank};
use trace_load::{Filter, Rank, RankFilter, Run};
use trace_replay::completion::{Buffering, SELDOM_EAGER};
use trace_replay::{Client, Ended, Operation, Partner, Patience, Role, Scope, Side, Start};

use super::lanes::{LANES, Lanes, PerLane, each};
use crate::balance::Scaler;
use crate::own_cost::Compensation;
use crate::regions::Stopwatch;
use crate::waits::CallSite;
use crate::waits::absences::{self, Absence, Absences};
use crate::waits::awaiting;
use crate::waits::timeline::{Counted, Piece, Timeline};

/// A time before all others.
const NEVER: PerLane = [f64::NEG_INFINITY; LANES];

pub(super) struct Mender<'a> {
    pub run: &'a Run,
    /// The calls that count, and the regions whose computation does. Nothing else is mended.
    pub calls: &'a Filter,
    pub regions: &'a Filter,
    pub lanes: &'a Lanes<'a>,
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Stamp {
    /// When the operation begins.
    at: PerLane,
    absence: Option<Rc<Absence>>,
}

/// The part of one rank's run that counts.
pub(super) struct Outcome {
    pub rank: WorldRank,
    pub time: Nanos,
    pub computed: Nanos,
    pub in_files: Nanos,
    pub saved: PerLane,
    /// The time of each site's calls in the last lane.
    pub remaining: Vec<(CallSite, f64)>,
}

pub(super) struct State<'a> {
    timeline: Timeline<'a>,
    absences: Option<Absences<'a>>,
    counted: Counted,
    calls: Option<RankFilter<'a>>,
    regions: Option<Stopwatch<'a>>,
    scaler: Scaler,
    compensation: Compensation,
    /// The share that the rank keeps of all that it does.
    keeps: PerLane,
    /// How much earlier than measured it is now.
    ahead: PerLane,
    /// When the partners of a postponed call have begun.
    postponed: Option<PerLane>,
    remaining: SmallMap<CallSite, f64>,
    outcome: Outcome,
}

/// `f64::max` without its care for NaN, which keeps it from being one instruction.
#[inline(always)]
fn later(a: &PerLane, b: &PerLane) -> PerLane {
    each(|lane| if a[lane] > b[lane] { a[lane] } else { b[lane] })
}

/// The partner without which a call during `span` could not have ended an operation, and when that has begun in each lane.
///
/// Where MPI leaves it open whether an operation waits, it does so if it was seen to, or is too large to buffer.
#[inline(always)]
fn awaited<'o>(
    operation: &'o Operation<Stamp>,
    span: &Range<Nanos>,
) -> Option<(&'o Side<Stamp>, &'o PerLane)> {
    let (partner, begun) = match &operation.partner {
        Partner::Found(side) => (side, &side.stamp.at),
        Partner::Group(group) => (&group.last, &group.stamp.at),
        Partner::Pending | Partner::Unknown(_) => return None,
    };
    let is_needed = match operation.role {
        _ if operation.binding => true,
        Role::Send => Buffering::UpTo(SELDOM_EAGER).holds(operation.own.mode, operation.own.bytes),
        Role::Collective(..) => false,
        _ => true,
    };
    Some((partner, begun)).filter(|_| partner.start <= span.end && (is_needed || partner.start > span.start))
}

impl State<'_> {
    #[inline(always)]
    fn compute(&mut self, lanes: &Lanes<'_>, Piece { span, polled, in_files, .. }: &Piece) {
        let (whole, mut counted) = (span.end - span.start, self.counted.within(span));
        if let Some(regions) = &mut self.regions {
            counted = counted.min(regions.lap(span));
        }
        let polled = if counted == whole {
            *polled
        } else {
            Nanos((float(*polled) * float(counted) / float(whole)) as u64)
        };
        let computing = counted - polled - *in_files;
        let tracer = self.compensation.within(computing, polled > Nanos(0));
        let work = computing - tracer;
        self.outcome.time += counted;
        self.outcome.computed += work;
        let (added, work, polled) = (self.scaler.added_to(work), float(work), float(polled));
        let gain = each(|lane| {
            let kept =
                (work + lanes.balanced[lane] * added) * lanes.computation[lane] + polled * lanes.polls[lane];
            float(tracer) + work + polled - kept * self.keeps[lane]
        });
        self.ahead = each(|lane| self.ahead[lane] + gain[lane]);
        self.outcome.saved = each(|lane| self.outcome.saved[lane] + gain[lane]);
    }
}

impl Mender<'_> {
    /// Mends an event's accesses to plain files, as calls without partners.
    #[inline(never)]
    fn access_files(&self, state: &mut State<'_>, event: &Event<'_>) {
        let is_kept = state.calls.as_ref().is_none_or(|calls| calls.keeps_shape(&event.shape));
        if is_kept && state.counted.within(&(event.start - Nanos(1)..event.start)) > Nanos(0) {
            let (site, time) =
                ((event.shape.function, event.shape.site), state.timeline.time_in_files(event));
            state.outcome.in_files += time;
            let keeps = &self.lanes.rule((state.outcome.rank, site)).keeps;
            let kept = each(|lane| float(time) * keeps[lane] * state.keeps[lane]);
            state.ahead = each(|lane| state.ahead[lane] + float(time) - kept[lane]);
            state.outcome.saved = each(|lane| state.outcome.saved[lane] + float(time) - kept[lane]);
            *state.remaining.at(site) += kept[self.lanes.last];
        }
    }

    /// The share that a call keeps of its time without waiting. Each of its operations has an equal part in it.
    #[inline(always)]
    fn keeps(&self, call: &PerLane, ended: Ended<'_, Stamp>) -> PerLane {
        if ended.len() == 0 || self.lanes.sites.is_empty() {
            return *call;
        }
        let of = |side: &Side<Stamp>| &self.lanes.rule((side.rank, (side.function, side.site))).keeps;
        let (part, mut sum) = (1.0 / ended.len() as f64, [0.0; LANES]);
        for operation in ended {
            let own = if operation.request.is_some() { of(&operation.own) } else { call };
            let sender = match (&operation.partner, operation.role) {
                (Partner::Found(send), Role::Receive) => of(send),
                _ => own,
            };
            sum = each(|lane| {
                sum[lane] + part * if own[lane] < sender[lane] { own[lane] } else { sender[lane] }
            });
        }
        sum
    }
}

impl<'a> Client for Mender<'a> {
    type Stamp = Stamp;
    type State = State<'a>;

    fn begin(&mut self, rank: &Rank) -> State<'a> {
        let (run, id) = (self.run, rank.id());
        let rank = run.rank(id).expect("a rank of this run");
        let (time, computed, in_files) = Default::default();
        State {
            timeline: Timeline::new(rank),
            absences: self.lanes.stalls.map(|_| Absences::new(rank)),
            counted: Counted::new(rank, &self.calls.window()),
            calls: (!self.calls.is_empty()).then(|| self.calls.on(run, rank)),
            regions: (!self.regions.is_empty()).then(|| Stopwatch::new(self.regions.on(run, rank))),
            scaler: self.lanes.balance.map(|balance| balance.scaler(id)).unwrap_or_default(),
            compensation: Compensation::of(rank),
            keeps: self.lanes.ranks.get(&id).copied().unwrap_or([1.0; LANES]),
            ahead: [0.0; LANES],
            postponed: None,
            remaining: SmallMap::default(),
            outcome: Outcome {
                rank: id,
                time,
                computed,
                in_files,
                saved: [0.0; LANES],
                remaining: Vec::new(),
            },
        }
    }

    #[inline(always)]
    fn enter(&mut self, state: &mut State<'a>, event: &Event<'_>) {
        if let Some(regions) = &mut state.regions {
            regions.see(event);
        }
        if event.shape.failed_poll {
            state.compensation.poll(event);
        }
        if let Some(piece) = state.timeline.enter(event) {
            state.compute(self.lanes, &piece);
        } else if event.shape.function.is_plain_file() {
            self.access_files(state, event);
        }
        state.scaler.pass(event);
    }

    #[inline(always)]
    fn stamp(&mut self, state: &mut State<'a>, event: &Event<'_>, start: &Start<'_>) -> Stamp {
        let absence = state.absences.as_mut().and_then(|absences| absences.after(event, start));
        Stamp { at: each(|lane| float(event.start) - state.ahead[lane]), absence }
    }

    #[inline(always)]
    fn wants_answer(&self, send: &Start<'_>) -> bool {
        awaiting::wants_answer(send)
    }

    fn scope(&self, entered: &Collective, needed: Scope) -> Scope {
        awaiting::scope(entered, needed)
    }

    fn merge(&self, into: &mut Stamp, other: &Stamp) {
        into.at = later(&into.at, &other.at);
    }

    #[inline]
    fn patience(&self, _: &State<'a>, _: &Event<'_>, operation: &Operation<Stamp>) -> Patience {
        awaiting::patience(operation)
    }

    #[inline(always)]
    fn leave(&mut self, state: &mut State<'a>, event: &Event<'_>, ended: Ended<'_, Stamp>) {
        let Some(Piece { span, stretch, .. }) = state.timeline.leave(event) else { return };
        let is_kept = state.calls.as_ref().is_none_or(|calls| calls.keeps_shape(&event.shape));
        // A call that took no time may yet have to wait.
        let at_least_a_moment = span.start..span.end.max(span.start + Nanos(1));
        let counted = if is_kept { state.counted.within(&at_least_a_moment) } else { Nanos(0) };

        // When the last partner has begun, as measured and in each lane.
        let (mut ready, mut partners) = (span.start, None);
        for (partner, begun) in ended.clone().filter_map(|operation| awaited(operation, &span)) {
            (ready, partners) =
                (ready.max(partner.start), Some(later(partners.as_ref().unwrap_or(&NEVER), begun)));
        }
        let transfer = ready..span.end;
        let (own, start) = (float(span.end - ready), each(|lane| float(span.start) - state.ahead[lane]));
        let end = if counted == Nanos(0) {
            later(&start, partners.as_ref().unwrap_or(&NEVER)).map(|ready| ready + own)
        } else {
            let rule = self.lanes.rule((state.outcome.rank, stretch.to));
            let mut ready = start;
            if let Some(partners) = partners {
                let mut needed = each(|lane| partners[lane] - rule.ignores[lane]);
                state.postponed.take().inspect(|postponed| ready = later(&ready, postponed));
                if rule.postpones != 0 {
                    let only_if = |postpones| {
                        each(|lane| {
                            if (rule.postpones >> lane & 1 == 1) == postpones {
                                needed[lane]
                            } else {
                                NEVER[lane]
                            }
                        })
                    };
                    (state.postponed, needed) = (Some(only_if(true)), only_if(false));
                }
                ready = later(&ready, &needed);
            }
            // An idle loop of polls may have gone on before the call with nothing to wait for.
            let polled = float(event.start - transfer.start) * state.timeline.polled_share();
            let mut moving = own - polled;
            ready = each(|lane| ready[lane] + polled * self.lanes.polls[lane]);
            if let Some(kept) = self.lanes.stalls.as_ref().filter(|_| absences::may_stall(&transfer))
                && let Some(stall) =
                    absences::stall(ended.clone(), transfer, |stamp| stamp.absence.as_deref())
            {
                let stalled = float(stall.span.end - stall.span.start).min(moving);
                (ready, moving) = (each(|lane| ready[lane] + stalled * kept[lane]), moving - stalled);
            }
            let keeps = self.keeps(&rule.keeps, ended);
            each(|lane| ready[lane] + moving * keeps[lane] * state.keeps[lane])
        };

        let ahead = each(|lane| float(span.end) - end[lane]);
        if counted > Nanos(0) {
            let part = float(counted) / float(at_least_a_moment.end - span.start);
            let saved = &mut state.outcome.saved;
            *saved = each(|lane| saved[lane] + part * (ahead[lane] - state.ahead[lane]));
            state.outcome.time += counted.min(span.end - span.start);
            *state.remaining.at(stretch.to) += part * (end[self.lanes.last] - start[self.lanes.last]);
        }
        state.ahead = ahead;
    }

    fn finish(&mut self, rank: &Rank, mut state: State<'a>, _: Ended<'_, Stamp>) {
        for piece in state.timeline.finish(rank) {
            if piece.stretch.from.is_some() {
                state.compute(self.lanes, &piece);
            } else {
                let stuck = state.counted.within(&piece.span);
                state.outcome.time += stuck;
                *state.remaining.at(piece.stretch.to) += float(stuck);
            }
        }
        self.outcomes.push(Outcome { remaining: state.remaining.entries, ..state.outcome });
    }
}

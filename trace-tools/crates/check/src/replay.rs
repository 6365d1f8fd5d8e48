//! The client of the replay, under the strictest switches that MPI allows: no send is buffered, and every
//! collective synchronises. It shows what it meets to the checks of messages, collectives and races.

use anyhow::Result;
use rustc_hash::FxHashSet;
use trace_format::*;
use trace_load::exchange::Exchange;
use trace_load::{GlobalComm, Rank, Run};
use trace_replay::completion::{Buffering, Synchronising};
use trace_replay::{
    Cargo, Client, Ended, Envelope, Held, Instance, Interest, Operation, Partner, Patience, Place, Plan,
    Reason, Release, Role, Scope, Side, Start,
};

use crate::call_ref::{CallRef, message_of};
use crate::collectives::{self, Collectives};
use crate::collector::Collector;
use crate::hidden::{Hold, WaitsFor};
use crate::inspector::Inspector;
use crate::inspectors::Inspectors;
use crate::leftovers::LooseReceives;
use crate::messages::{self, Probed};
use crate::past::{Leftovers, RankEnd};
use crate::races::History;
use crate::request_leaks::Requests;
use crate::signature::Signatures;
use crate::stamp::{Stamp, witness_of_send};
use crate::vector_clock::{Components, Lanes, VectorClock};

pub(crate) struct Checker<'a> {
    plan: &'a Plan<'a>,
    run: &'a Run,
    signatures: &'a Signatures,
    components: &'a Components,
    pub found: Collector<'a>,
    pub left: Leftovers,
    pub collectives: Collectives,
    /// The wildcards of each of this worker's ranks.
    histories: Vec<History>,
    pub waits_for: WaitsFor<'a>,
}

/// One rank in the replay.
pub(crate) struct Player<'a> {
    rank: &'a Rank,
    /// Its place among this worker's ranks.
    index: usize,
    clock: VectorClock,
    /// How many operations it has begun.
    posts: u64,
    lanes: Lanes,
    loose: LooseReceives,
    probed: Probed,
    requests: Requests,
    /// The communicators on which a collective failed. It has no arguments in the trace, so the later ones
    /// cannot be numbered.
    out_of_step: FxHashSet<GlobalComm>,
    finalize: Option<SiteId>,
    inspectors: Inspectors,
}

impl<'a> Checker<'a> {
    pub fn new(plan: &'a Plan<'a>, signatures: &'a Signatures, components: &'a Components) -> Self {
        Self {
            plan,
            run: plan.run,
            signatures,
            components,
            found: Collector::unordered(plan.run),
            left: Leftovers::default(),
            collectives: Collectives::default(),
            histories: plan.ranks().iter().map(|rank| History::new(rank.id(), components)).collect(),
            waits_for: WaitsFor::new(plan.run),
        }
    }

    /// Takes in an action of a call that has returned, other than the start of an operation.
    #[inline(never)]
    fn note(&mut self, player: &mut Player<'_>, event: &Event<'_>, index: usize, ended: Ended<'_, Stamp>) {
        let action = &event.shape.actions[index];
        let started = action.started().and_then(|_| event.actions().nth(index)?.1);
        let call = CallRef::of(player.rank, event, Some(action));
        match action {
            Action::Claim { request, .. } => {
                let send = event.request(*request).and_then(|request| player.probed.remove(&request));
                if let Some(send) = send {
                    messages::compare(self.signatures, send, call, &mut self.found);
                }
            }
            Action::Receive(_) => player.probed.extend(started.zip(messages::probed_send(ended))),
            Action::Failure { comm, .. } if event.shape.function.family() == Family::Collective => {
                player.out_of_step.extend(player.rank.comm(*comm));
            }
            _ => {}
        }
        if let Some(request) = started {
            player.requests.start(request, call, None);
        }
    }

    /// What a rank knows once an operation has ended: a receive comes after its send began, a synchronous
    /// send after its receive, and a collective after the members that it needs.
    #[inline(never)]
    fn learn(&mut self, player: &mut Player<'_>, operation: &Operation<Stamp>) {
        let (own, clock) = (&operation.own, &mut player.clock);
        if let Some(lane) = own.stamp.lane {
            player.lanes.give_back(lane);
        }
        match (operation.role, &operation.place, &operation.partner) {
            (_, _, Partner::Unknown(Reason::NotNeeded | Reason::Cancelled | Reason::OtherWorld)) => {}
            (Role::Collective(..), ..) => collectives::learn(player.rank, operation, clock),
            (Role::Send, ..) if !operation.binding => {}
            (Role::Send, _, Partner::Found(receive)) => {
                clock.learn(&receive.stamp.after);
                clock.extend(witness_of_send(own, self.components));
            }
            (_, Place::Envelope(envelope), Partner::Found(send)) => {
                let history = &mut self.histories[player.index];
                history.meet(envelope, send, own);
                clock.learn(&send.stamp.after);
                history.complete(own.stamp.post, envelope, clock);
            }
            _ => clock.lose_order(),
        }
    }
}

/// Whether an operation is a message or collective of the program's own that involves other ranks.
#[inline(always)]
fn needs_others(run: &Run, start: &Start<'_>) -> bool {
    match start.place {
        Place::Envelope(envelope) => envelope.cargo == Cargo::Message,
        Place::Instance(instance) => {
            instance.channel != Instance::FINALIZE && run.comms[instance.comm].size() > 1
        }
        Place::Nowhere(_) => !matches!(start.action, Action::Give(_) | Action::Take(_) | Action::Sync { .. }),
    }
}

impl<'a> Client for Checker<'a> {
    type Stamp = Stamp;
    type State = Player<'a>;
    const GUESSES: bool = true;

    fn begin(&mut self, rank: &Rank) -> Player<'a> {
        let place = self.run.position(rank.id()).expect("a rank of this run");
        Player {
            rank: &self.run.ranks[place],
            index: place - self.plan.share.start,
            clock: VectorClock::default(),
            posts: 0,
            lanes: Lanes::default(),
            loose: LooseReceives::default(),
            probed: Probed::default(),
            requests: Requests::default(),
            out_of_step: FxHashSet::default(),
            finalize: None,
            inspectors: Inspectors::default(),
        }
    }

    #[inline(always)]
    fn interest(&mut self, player: &mut Player<'a>, event: &Event<'_>, start: &Start<'_>) -> Interest {
        let mut post = None;
        if needs_others(self.run, start) {
            // A receive that never ends may have lost its message to an earlier one whose outcome is unknown.
            if !start.ambiguous || !player.loose.may_starve(player.rank, event, start.role, start.request) {
                return Interest::Full;
            }
            let loose = Start { place: Place::Nowhere(Reason::NoOutcome), ..*start };
            post = Some(self.stamp(player, event, &loose).post);
        }
        if let (Some(request), Action::Receive(_) | Action::Collective(_)) = (start.request, start.action) {
            player.requests.start(request, CallRef::of(player.rank, event, Some(start.action)), post);
        }
        if event.shape.function == Function::Finalize {
            player.finalize = Some(event.shape.site);
        }
        Interest::None
    }

    #[inline(always)]
    fn stamp(&mut self, player: &mut Player<'a>, event: &Event<'_>, start: &Start<'_>) -> Stamp {
        let (post, mut lane, mut part) = (player.posts, None, None);
        player.posts += 1;
        match (&start.role, &start.place) {
            (Role::Send, Place::Envelope(envelope)) if start.binding => {
                lane = self.components.of_receiver(envelope.to).map(|_| player.lanes.take());
            }
            (Role::Collective(..), Place::Instance(instance)) => {
                self.waits_for.enter(player.rank.id(), *instance);
                let is_out_of_step = player.out_of_step.contains(&instance.comm);
                part =
                    Some(collectives::part(player.rank, event, start.action, &player.clock, is_out_of_step));
            }
            (Role::Receive | Role::Probe, place) => {
                if message_of(start.action).is_some_and(|asked| asked.peer == Peer::Any) {
                    let call = CallRef::of(player.rank, event, Some(start.action));
                    self.histories[player.index].post(call, post, *place, &mut self.found);
                }
                if matches!(place, Place::Nowhere(Reason::NoOutcome)) {
                    let stamp = Stamp::new(start, post, player.clock.clone());
                    player.loose.receives.push(Side::new(player.rank.id(), event, start.action, stamp));
                }
            }
            _ => {}
        }
        // A stamp that is made last is made in its operation, and not copied there.
        Stamp { lane, part, ..Stamp::new(start, post, player.clock.clone()) }
    }

    #[inline(always)]
    fn wants_answer(&self, send: &Start<'_>) -> bool {
        matches!(send.action, Action::Send(send) if Buffering::Never.holds(send.mode, send.message.bytes))
    }

    fn scope(&self, entered: &Collective, needed: Scope) -> Scope {
        Synchronising::Strictly.scope(entered, needed)
    }

    fn merge(&self, into: &mut Stamp, other: &Stamp) {
        collectives::merge(into, other);
    }

    #[inline(always)]
    fn patience(&self, _: &Player<'a>, _: &Event<'_>, _: &Operation<Stamp>) -> Patience {
        Patience::Always
    }

    #[inline(always)]
    fn leave(&mut self, player: &mut Player<'a>, event: &Event<'_>, ended: Ended<'_, Stamp>) {
        if event.shape.failed_poll {
            return;
        }
        for (index, action) in event.shape.actions.iter().enumerate() {
            player.inspectors.see(player.rank, event, action, &mut self.found);
            match action {
                Action::Request(news) => player.requests.hear(event, news),
                Action::Receive(receive) if receive.mode != Mode::Matched => {}
                Action::Send(_) | Action::Collective(_) | Action::Received(_) => {}
                Action::Give(_) | Action::Take(_) | Action::Counted { .. } => {}
                _ => self.note(player, event, index, ended.clone()),
            }
        }
        player.inspectors.end(ended.clone(), &mut self.found);
        player.requests.end(ended.clone());
        if self.components.are_used() {
            ended.for_each(|operation| self.learn(player, operation));
        }
    }

    #[inline(always)]
    fn matched(&mut self, envelope: &Envelope, send: &Side<Stamp>, receive: &Side<Stamp>) {
        messages::check(self.signatures, send, receive, &mut self.found);
        if let Some(witness) = witness_of_send(send, self.components)
            && let Some(place) = self.run.position(envelope.to)
        {
            self.histories[place - self.plan.share.start].acknowledge(&receive.stamp, envelope, witness);
        }
    }

    fn unreceived(&mut self, envelope: &Envelope, send: &Side<Stamp>) {
        self.left.sends.push((*envelope, send.clone()));
    }

    fn unsent(&mut self, envelope: &Envelope, receive: &Side<Stamp>) {
        self.left.receives.push((*envelope, receive.clone()));
    }

    fn gathered<'s>(&mut self, instance: Instance, members: impl Iterator<Item = &'s Side<Stamp>>) {
        self.collectives.judge(self.plan, instance.comm, members, self.signatures, &mut self.found);
    }

    fn break_standstill<'h>(
        &mut self,
        moved: impl Iterator<Item = (usize, Option<Held<'h, Player<'a>, Stamp>>)>,
        exchange: &mut dyn Exchange,
    ) -> Result<Vec<Release>>
    where
        Self: 'h,
    {
        let holds = moved.map(|(place, held)| {
            let history = &self.histories[place - self.plan.share.start];
            (place, held.and_then(|held| Hold::new(self.run, &held, &held.state.requests, history)))
        });
        self.waits_for.update(holds.collect(), exchange)?;
        Ok(self.waits_for.break_cycles(self.components.are_used()))
    }

    fn finish(&mut self, _: &Rank, player: Player<'a>, open: Ended<'_, Stamp>) {
        let Player { index, clock, loose, mut requests, out_of_step, finalize, inspectors, .. } = player;
        let mut history = std::mem::take(&mut self.histories[index]);
        for operation in open.clone() {
            if let (Role::Receive | Role::Probe, Place::Envelope(envelope), Partner::Found(send)) =
                (operation.role, &operation.place, &operation.partner)
            {
                history.meet(envelope, send, &operation.own);
            }
            if let Some(request) = operation.request {
                requests.start(request, CallRef::from(&operation.own), Some(operation.own.stamp.post));
            }
        }
        let in_progress = open.filter(|operation| operation.request.is_none());
        let in_progress = in_progress.map(|operation| operation.own.stamp.post).collect();
        self.left.out_of_step.extend(out_of_step);
        self.left.ranks.push(RankEnd {
            clock,
            history,
            loose: loose.receives,
            requests,
            in_progress,
            finalize,
            inspectors,
        });
    }
}

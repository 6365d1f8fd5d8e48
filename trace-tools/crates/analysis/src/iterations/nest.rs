//! The nest of loops that a thread spends its time in, and which of them is the time-step loop.

use rustc_hash::FxHashSet;
use serde::Serialize;
use trace_base::order::Order;
use trace_base::units;
use trace_format::{Frame, Nanos};

use super::call_tree::{Node, Place};
use super::calls::Calls;
use super::structure::{Loop, LoopId, Structure};
use super::tally::{Tally, Trips, tally};

/// Fewer rounds than this are not taken for time steps.
const FEWEST_STEPS: u64 = 3;
/// Fewer rounds than this between two calls are more often the stages of one step than steps between outputs.
const SHORTEST_SCHEDULE: u64 = 5;

/// What tells where the rounds of a loop begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// The control flow of the function that has the loop.
    Binary,
    /// Only the order of the call paths.
    Paths,
    /// Only the pauses between the bursts of an inner loop.
    Pauses,
}

/// Why the iterations may not be the program's time steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// The loop is known by the order of its calls alone.
    PathsAlone,
    /// The loop makes no call but those of an inner loop, whose pauses tell its rounds.
    PausesAlone,
    /// A round can pass without a call that shows it, and then counts with another.
    UnseenRounds,
    /// The loop around it can go round without a call that shows it.
    UnseenOuterLoop,
    /// The calls of the next level outwards are taken for periodic work, and could be the steps'.
    PeriodicOrOuter,
    /// The next level inwards could be the steps, with occasional work between them.
    OuterOrPeriodic,
    /// The loop makes three quarters of the calls, and holds less than half of the time.
    SmallShare,
}

/// One loop of the nest.
#[derive(Clone, Copy)]
pub struct Level {
    /// The loop that gives its name and its time.
    pub named: LoopId,
    /// The loop whose rounds are counted: `named`, or one within it that runs in bursts.
    pub counted: LoopId,
    /// How many of those make one round of this level.
    pub burst: u64,
    /// The loop whose calls all belong to its rounds: `named`, or one around it that only adds periodic work.
    pub extent: LoopId,
}

pub struct Nest<'a> {
    calls: &'a Calls<'a>,
    structure: &'a Structure,
    /// The frames of all the run's stacks.
    all_frames: &'a FxHashSet<&'a Frame>,
    /// Those of this thread's.
    own_frames: FxHashSet<&'a Frame>,
    pub tallies: Vec<Tally>,
    /// Outermost first: the loop that takes the most time, the one within it that does, and so on.
    pub levels: Vec<Level>,
}

impl<'a> Nest<'a> {
    pub fn of(calls: &'a Calls<'a>, structure: &'a Structure, all_frames: &'a FxHashSet<&'a Frame>) -> Self {
        let frame = |node: &'a Node| if let Place::Frame(frame) = &node.place { Some(frame) } else { None };
        let own_frames = structure.tree.nodes.iter().filter_map(frame).collect();
        let tallies = tally(calls, structure);
        let mut nest = Self { calls, structure, all_frames, own_frames, tallies, levels: Vec::new() };
        let mut outer = None;
        while let Some(id) = nest.loops_within(outer).first().copied() {
            nest.add(id);
            outer = Some(id);
        }
        for inner in 1..nest.levels.len() {
            if nest.only_adds_periodic_work(inner - 1) {
                nest.levels[inner].extent = nest.levels[inner - 1].extent;
            }
        }
        nest
    }

    /// The outermost loops that repeat, within a loop or in the whole thread. The longest comes first.
    pub fn loops_within(&self, outer: Option<LoopId>) -> Vec<LoopId> {
        // Without code, a wrapper that is called from a few places looks like a loop in which nothing recurs.
        let repeats = |&id: &LoopId| {
            let Loop { in_code, has_pattern, .. } = self.structure.loops[id];
            self.tallies[id].repeats() && (in_code.is_some() || has_pattern)
        };
        let all = (0..self.tallies.len()).filter(repeats);
        let mut within =
            Vec::from_iter(all.filter(|&id| self.structure.ancestors(id).find(repeats) == outer));
        within.order_by_key(|&id| std::cmp::Reverse(self.tallies[id].amount().time));
        within
    }

    /// Adds a loop, and before it the loop that its bursts show, if it has any.
    fn add(&mut self, id: LoopId) {
        let plain = Level { named: id, counted: id, burst: 1, extent: id };
        if let Some((burst, named)) = self.tallies[id].burst().zip(self.hidden_loop_around(id)) {
            self.levels.pop_if(|level| level.named == named && named != id);
            self.levels.push(Level { named, counted: id, burst, extent: named });
        }
        self.levels.push(plain);
    }

    /// The loop that may go round unseen between two rounds of `inner`: the outermost that was never seen to, or else
    /// the next. Without code there may always be one, which is then known by the inner loop's name.
    fn hidden_loop_around(&self, inner: LoopId) -> Option<LoopId> {
        if self.structure.code_of(inner).is_none() {
            return Some(inner);
        }
        let mut hidden =
            self.structure.ancestors(inner).take_while(|&id| self.can_turn_unseen(id, Some(inner)));
        let next = hidden.next()?;
        let never_seen = |id: &LoopId| !self.tallies[*id].repeats();
        Some(if never_seen(&next) { hidden.take_while(never_seen).last().unwrap_or(next) } else { next })
    }

    /// Whether the code lets a loop do a round with no MPI call but those of the loop `inner`.
    fn can_turn_unseen(&self, id: LoopId, inner: Option<LoopId>) -> bool {
        let structure = self.structure;
        let Some((code, in_code)) = structure.code_of(id) else { return false };
        let shows_round = |kind: &usize| {
            structure.holds(id, *kind) && !inner.is_some_and(|inner| structure.holds(inner, *kind))
        };
        let own_calls = (0..self.calls.kinds.len())
            .filter(shows_round)
            .filter_map(|kind| structure.instruction_in(id, kind));
        let own_calls: FxHashSet<u64> = own_calls.map(|call| call.return_address()).collect();
        // A branch that only other ranks take is none that this rank may take without a call.
        let is_foreign = |address| {
            let frame = Frame::Native { module: code.module, address };
            self.all_frames.contains(&frame) && !self.own_frames.contains(&frame)
        };
        code.flow.can_go_round_without(in_code, |address| own_calls.contains(&address) || is_foreign(address))
    }

    pub fn rounds(&self, level: Level) -> u64 {
        let Tally { rounds, entries, .. } = self.tallies[level.counted];
        rounds.div_ceil(level.burst).max(entries)
    }

    /// The part of the thread's run time that a level holds.
    pub fn share(&self, level: Level) -> f64 {
        let (run_time, held) = (self.calls.run_time(), self.time(level));
        let paused = self.calls.rank.paused();
        units::share(held.0, (run_time.end - run_time.start - paused).0.max(held.0))
    }

    fn time(&self, level: Level) -> Nanos {
        self.tallies[level.extent].amount().time.max(self.tallies[level.counted].amount().time)
    }

    pub fn evidence(&self, level: Level) -> Evidence {
        match self.structure.code_of(level.named) {
            _ if level.burst > 1 => Evidence::Pauses,
            Some(_) => Evidence::Binary,
            None => Evidence::Paths,
        }
    }

    /// Whether nothing but a guess tells a level from work that only some rounds of the next level do.
    fn may_be_periodic_work(&self, place: usize) -> bool {
        let (level, Some(&inner)) = (self.levels[place], self.levels.get(place + 1)) else { return false };
        let is_guess =
            self.structure.code_of(level.named).is_none_or(|(code, id)| code.flow.shares_its_head(id));
        let computation = |level: Level| self.tallies[level.counted].amount().computation.0;
        let runs_once_a_round = self.tallies[inner.counted].entries <= self.rounds(level);
        is_guess && level.burst == 1 && runs_once_a_round && computation(inner) > computation(level) / 2
    }

    /// The guess: a solver's rounds vary and all lie within steps, and a schedule is fixed or has steps on both sides.
    fn only_adds_periodic_work(&self, place: usize) -> bool {
        if !self.may_be_periodic_work(place) {
            return false;
        }
        let (depth, inner) = (self.structure.loops[self.levels[place].named].depth, self.levels[place + 1]);
        let Tally { trips: Trips { first, last, between }, running_around, .. } = self.tallies[inner.counted];
        let is_fixed = between.is_some_and(|(fewest, most)| {
            let may_be_stages = most / inner.burst < SHORTEST_SCHEDULE && first == most;
            fewest == most && first.max(last) <= most && !may_be_stages
        });
        let has_steps_on_both_sides = running_around.iter().all(|&running| running <= depth)
            && first.min(last) / inner.burst >= FEWEST_STEPS;
        is_fixed || has_steps_on_both_sides
    }

    /// The place of the time-step loop: the outermost that repeats and holds most of the run.
    pub fn time_steps(&self) -> Option<usize> {
        let holds_the_run = |level: Level| {
            // The set-up of a short run may compute for longer than its steps.
            let holds_the_calls = self.tallies[level.extent].amount().calls * 4 >= self.calls.count() * 3;
            self.share(level) > 0.5 || (holds_the_calls && self.share(level) > 0.1)
        };
        let is_candidate = |place: &usize| {
            let level = self.levels[*place];
            self.rounds(level) >= FEWEST_STEPS
                && holds_the_run(level)
                && !self.only_adds_periodic_work(*place)
        };
        (0..self.levels.len()).filter(is_candidate).find(|&place| !self.reads_commands(place))
    }

    /// Whether a loop is like one that reads a script, where most rounds do next to nothing. Steps may differ much
    /// too, as their solver converges, but each of them runs it.
    fn reads_commands(&self, place: usize) -> bool {
        let own = &self.tallies[self.levels[place].counted];
        let inner_runs = self.levels.get(place + 1).map_or(0, |inner| self.tallies[inner.counted].entries);
        let (calls, time) = own.shares_of_smaller_half();
        time < 0.25 && calls < if inner_runs * 2 <= own.rounds { 0.25 } else { 0.05 }
    }

    /// What is uncertain about a level's rounds, and with `as_steps` about their being the time steps.
    pub fn doubts(&self, place: usize, as_steps: bool) -> Vec<Doubt> {
        let (level, inner) = (self.levels[place], self.levels.get(place + 1));
        let evidence = self.evidence(level);
        let has_unseen_rounds = || self.can_turn_unseen(level.named, inner.map(|inner| inner.counted));
        let has_unseen_outer_loop = || {
            let outer = self.structure.loops[level.named].parent;
            outer.is_some_and(|outer| self.can_turn_unseen(outer, Some(level.named)))
        };
        let doubts = [
            (Doubt::PathsAlone, evidence == Evidence::Paths),
            (Doubt::PausesAlone, evidence == Evidence::Pauses),
            (Doubt::UnseenRounds, evidence == Evidence::Binary && has_unseen_rounds()),
            (Doubt::UnseenOuterLoop, as_steps && has_unseen_outer_loop()),
            (Doubt::PeriodicOrOuter, as_steps && level.extent != level.named),
            (Doubt::OuterOrPeriodic, as_steps && self.may_be_periodic_work(place)),
            (Doubt::SmallShare, as_steps && self.share(level) <= 0.5),
        ];
        doubts.into_iter().filter_map(|(doubt, holds)| holds.then_some(doubt)).collect()
    }
}

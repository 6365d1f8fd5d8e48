//! Decides where a copy of the program charges its work, and which parts get a cost of their own.
//!
//! The skeleton *follows* a statement if it runs it and charges for what is in it. Any other statement is
//! *absorbed*: one charge before it stands for all of it, by its size where the source gives one, and else by its
//! mean in the run. The copy that is timed has the same charges, so its costs are those that the skeleton needs.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::effects::Effects;
use super::insertion::Insertions;
use super::profile::Profile;
use super::work::{self, Work};
use crate::control;
use crate::graph::Graph;
use crate::ir::{FunctionId, Kind, Op, Program, Size, StatementId};
use crate::need::Needs;

/// A statement is too frequent to run in a skeleton, or to be timed, unless the program makes so many operations for
/// each time that it runs.
const OPERATIONS_TO_RUN: f64 = 250.0;
const OPERATIONS_TO_TIME: f64 = 100_000.0;

/// What the runs have shown of a program.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub program: &'a Program,
    pub effects: &'a Effects,
    pub profile: &'a Profile,
    pub threaded: &'a BTreeSet<FunctionId>,
}

impl Evidence<'_> {
    pub fn is_frequent(&self, statement: StatementId) -> bool {
        self.profile.counts[statement] * OPERATIONS_TO_RUN > self.profile.total
    }

    fn is_editable(&self, statement: StatementId) -> bool {
        self.program.statement(statement).extent.is_some() && !self.threaded.contains(&statement.0)
    }

    /// The statements in one, and those of the functions that it may call.
    pub fn all_that_runs_in(&self, statement: StatementId) -> Vec<StatementId> {
        let program = self.program;
        let called = self.effects.reachable(program, program.within(statement));
        program.within(statement).chain(called.into_iter().flat_map(|id| program.within((id, 0)))).collect()
    }

    /// Whether a statement goes through arrays, so that its speed may depend on their size.
    fn uses_arrays(&self, statement: StatementId) -> bool {
        self.all_that_runs_in(statement).into_iter().map(|it| self.program.statement(it)).any(|it| {
            matches!(it.size, Some(Size::Elements { .. }))
                || it.expressions.iter().any(|value| value.any(|op| matches!(op, Op::Deref(_))))
        })
    }

    /// The statements that a skeleton should get to, each with those whose sizes or conditions it should know there.
    pub fn wanted(&self) -> FxHashMap<StatementId, Vec<usize>> {
        let is_wanted = |&statement: &StatementId| {
            self.effects.whole[statement].is_heavy
                && self.is_editable(statement)
                && !self.is_frequent(statement)
        };
        self.program.statements().filter(is_wanted).map(|it| (it, work::foreseeable(*self, it))).collect()
    }
}

/// A part of the program that has a cost of its own for an operation.
pub struct Part {
    pub at: StatementId,
    /// Whether some of its work is a mean from the run, which no size scales.
    pub is_guess: bool,
    /// Whether much of its work lies behind branches that the skeleton does not test.
    pub depends_on_branches: bool,
    pub uses_arrays: bool,
}

/// What is put before one statement.
#[derive(Default)]
struct Charge {
    /// The work of later statements that the skeleton gets to more often than the program does, with their part.
    ahead: Option<(usize, f64)>,
    part: Option<usize>,
    operations: f64,
    /// C for further work, which depends on sizes.
    sized: Option<String>,
    communicates: bool,
    /// Whether it is a loop whose test calls MPI.
    tests_by_mpi: bool,
    /// Whether it is the body of a function whose caller may go on to MPI with no charge between.
    returns_to_mpi: bool,
    is_absorbed: bool,
}

pub struct Plan {
    /// The probes number them from 1.
    pub parts: Vec<Part>,
    /// The statements that call MPI and have loops of their own, but cannot be edited. Those loops take no time.
    pub untimed: Vec<StatementId>,
    charges: BTreeMap<StatementId, Charge>,
    /// The functions that have charges.
    charging: BTreeSet<FunctionId>,
}

struct Planner<'a> {
    evidence: Evidence<'a>,
    graph: &'a Graph,
    needs: &'a Needs,
    plan: Plan,
}

impl Plan {
    pub fn new(evidence: Evidence, graph: &Graph, needs: &Needs, main: FunctionId) -> Self {
        let (parts, untimed, charges, charging) = Default::default();
        let mut planner =
            Planner { evidence, graph, needs, plan: Self { parts, untimed, charges, charging } };
        planner.function(main);
        planner.plan
    }

    /// The number of the part that starts at a statement.
    pub fn part_at(&self, statement: StatementId) -> Option<usize> {
        self.charges.get(&statement)?.part
    }

    pub fn insert(&self, evidence: Evidence, insertions: &mut Insertions) {
        for &function in &self.charging {
            self.insert_within((function, 0), evidence, insertions);
        }
    }

    fn insert_within(&self, statement: StatementId, evidence: Evidence, insertions: &mut Insertions) {
        let program = evidence.program;
        let charge = self.charges.get(&statement);
        let calls_charging =
            || !evidence.effects.reachable(program, program.within(statement)).is_disjoint(&self.charging);
        let (mute, unmute) = match charge.is_some_and(|charge| charge.is_absorbed) && calls_charging() {
            false => ("", ""),
            // Braces would end a declaration's scope. It has no jump that could miss the second half.
            true if program.statement(statement).cut.is_none() && is_declaration(program, statement) => {
                (" mpitrace_muted++;", " mpitrace_muted--;")
            }
            true => (" { MPITRACE_MUTE", " }"),
        };
        charge.inspect(|charge| insertions.before(statement, &(charge.code() + mute)));
        if charge.is_some_and(|charge| charge.tests_by_mpi) {
            insertions.in_condition(statement, "mpitrace_communicate()");
        }
        for child in program.functions[statement.0.index()].children(statement.1) {
            self.insert_within((statement.0, child), evidence, insertions);
        }
        charge.inspect(|_| insertions.after(statement, unmute));
    }
}

fn is_declaration(program: &Program, statement: StatementId) -> bool {
    let source = &program.files[program.functions[statement.0.index()].file.index()];
    let statement = program.statement(statement);
    matches!(statement.kind, Kind::Block)
        && statement.extent.as_ref().is_some_and(|it| source.bytes[it.start] != b'{')
}

impl Charge {
    fn code(&self) -> String {
        let work = [Some(format!("{:.1}", self.operations)), self.sized.clone()];
        let work = work.into_iter().flatten().collect::<Vec<_>>().join(" + ");
        let ahead = self.ahead.map(|(part, operations)| format!("MPITRACE_PART({part}, {operations:.1})"));
        let own = match self.part {
            Some(part) => Some(format!("MPITRACE_PART({part}, {work})")),
            None => (self.operations > 0.0 || self.sized.is_some()).then(|| format!("MPITRACE_WORK({work})")),
        };
        let call = self.communicates.then(|| "mpitrace_communicate();".to_owned());
        [ahead, own, call, self.returns_to_mpi.then(|| "MPITRACE_RETURNS_TO_MPI".to_owned())]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl Planner<'_> {
    fn children(&self, (id, index): StatementId) -> Vec<StatementId> {
        self.evidence.program.functions[id.index()].children(index).map(|child| (id, child)).collect()
    }

    fn stays(&self, statement: StatementId) -> bool {
        self.needs.has(self.graph.kept(statement))
    }

    /// Whether the skeleton knows the size of `inner` as it gets to `outer`.
    fn knows_size(&self, outer: StatementId, inner: usize) -> bool {
        self.graph.sizes.get(&(outer, inner)).is_some_and(|&known| self.needs.has(known))
    }

    fn function(&mut self, id: FunctionId) {
        if !self.evidence.threaded.contains(&id) && self.plan.charging.insert(id) {
            let is_editable = self.evidence.is_editable((id, 0));
            if is_editable {
                self.sequence((id, 0), &self.children((id, 0)))
            } else {
                self.follow_whole((id, 0))
            }
        }
    }

    /// Whether any statement in it can be edited.
    fn is_open(&self, statement: StatementId) -> bool {
        self.evidence.program.within(statement).skip(1).any(|inner| self.evidence.is_editable(inner))
    }

    fn follows(&self, statement: StatementId) -> bool {
        let Evidence { program, effects, .. } = self.evidence;
        let (effect, kind) = (effects.whole[statement], &program.statement(statement).kind);
        if effect.communicates || matches!(kind, Kind::Label | Kind::Case) && self.stays(statement) {
            return true;
        }
        if !self.stays(statement) || !effect.is_heavy || self.evidence.is_frequent(statement) {
            return false;
        }
        match kind {
            Kind::Loop(shape) if self.knows_size(statement, statement.1) => {
                let body = (statement.0, shape.body);
                effects.whole[body].is_heavy && !self.evidence.is_frequent(body)
            }
            _ if self.knows_size(statement, statement.1) => false,
            _ if self.is_open(statement) => true,
            _ => {
                let calls = program
                    .within(statement)
                    .flat_map(|it| effects.callees(it).map(move |callee| (it, callee)));
                let can_charge = |(call, callee)| self.stays(call) && self.evidence.is_editable((callee, 0));
                // A call such as that of `atoi` in `f(atoi(word))` is nothing beside the function's own work.
                let has_own_work = |it: StatementId| match program.statement(it) {
                    own if own.repeats() || own.size.is_some() || effects.own[it].is_opaque => true,
                    _ => !effects.callees(it).any(|callee| effects.whole[(callee, 0)].is_heavy),
                };
                !program.within(statement).any(|it| effects.own[it].is_heavy && has_own_work(it))
                    && calls.into_iter().all(can_charge)
            }
        }
    }

    /// Plans statements that run in turn, or a branch or a loop's body on its own.
    fn sequence(&mut self, parent: StatementId, statements: &[StatementId]) {
        let Evidence { effects, profile, .. } = self.evidence;
        // The absorbed statement whose charge takes in the light ones after it.
        let mut host: Option<StatementId> = None;
        let mut rest = statements;
        while let [statement, later @ ..] = rest {
            let statement = *statement;
            let is_own = effects.whole[statement].is_heavy && self.evidence.is_editable(statement);
            match host {
                _ if self.follows(statement) => {
                    self.follow(parent, statement);
                    host = None;
                }
                Some(host) if !is_own => {
                    let operations = profile.each[statement] * profile.ratio(statement, host);
                    self.plan.charges.entry(host).or_default().operations += operations;
                }
                _ if !self.evidence.is_editable(statement) => {}
                _ => {
                    self.absorb(parent, statement);
                    host = Some(statement);
                }
            }
            let end = self.end_of_removed_jumps(statement);
            let (skipped, after) = later.split_at(later.partition_point(|it| it.1 < end));
            self.charge_ahead(statement, skipped);
            rest = after;
        }
    }

    /// How far the jumps in a statement lead that the program takes and the skeleton does not.
    fn end_of_removed_jumps(&self, statement: StatementId) -> usize {
        let Evidence { program, profile, .. } = self.evidence;
        let taken = program.within(statement).filter(|&it| !self.stays(it) && profile.counts[it] > 0.0);
        let reaches = taken.filter_map(|(id, jump)| control::reach(&program.functions[id.index()], jump));
        reaches.map(|reach| reach.end).max().unwrap_or(0)
    }

    /// Charges before `statement` for those after it that a removed jump may skip.
    fn charge_ahead(&mut self, statement: StatementId, skipped: &[StatementId]) {
        let Evidence { effects, profile, .. } = self.evidence;
        let operations = skipped.iter().map(|&it| profile.each[it] * profile.ratio(it, statement)).sum();
        let heavy: Vec<_> = skipped.iter().copied().filter(|&it| effects.whole[it].is_heavy).collect();
        let part = heavy.first().and_then(|&first| self.new_part(statement, first, true));
        let charge = self.plan.charges.entry(statement).or_default();
        match part {
            Some(part) => charge.ahead = Some((part, operations)),
            None => charge.operations += operations,
        }
        for skipped in heavy {
            self.plan.charges.insert(skipped, Charge { part, is_absorbed: true, ..Charge::default() });
        }
    }

    /// Next to MPI a part is timed however often it runs, or its time would be lost.
    fn new_part(&mut self, neighbour: StatementId, at: StatementId, is_guess: bool) -> Option<usize> {
        let Evidence { effects, profile, .. } = self.evidence;
        let is_rare = profile.counts[at] * OPERATIONS_TO_TIME <= profile.total;
        (effects.whole[at].is_heavy && (is_rare || effects.whole[neighbour].communicates)).then(|| {
            let uses_arrays = self.evidence.uses_arrays(at);
            self.plan.parts.push(Part { at, is_guess, depends_on_branches: false, uses_arrays });
            self.plan.parts.len()
        })
    }

    fn follow(&mut self, parent: StatementId, statement: StatementId) {
        let Evidence { program, effects, profile, .. } = self.evidence;
        if !self.is_open(statement) {
            return self.follow_whole(statement);
        }
        let (kind, children) = (&program.statement(statement).kind, self.children(statement));
        let is_entered = !matches!(kind, Kind::Block | Kind::Label | Kind::Case);
        if is_entered && self.evidence.is_editable(statement) {
            let part =
                (!effects.whole[statement].communicates).then(|| self.new_part(parent, statement, false));
            let charge = self.plan.charges.entry(statement).or_default();
            (charge.part, charge.operations) = (part.flatten(), profile.operations[statement]);
        }
        let mut head = vec![statement];
        match kind {
            Kind::Block => self.sequence(statement, &children),
            Kind::Switch => children.iter().for_each(|&body| self.follow(statement, body)),
            Kind::Loop(shape) => {
                let body = (statement.0, shape.body);
                head.extend(children.iter().filter(|&&it| it != body).flat_map(|&it| program.within(it)));
                self.sequence(statement, &[body]);
            }
            _ => children.iter().for_each(|&branch| self.sequence(statement, &[branch])),
        }
        self.follow_calls(statement, &head);
    }

    /// Follows the calls of a statement that cannot be taken apart.
    fn follow_whole(&mut self, statement: StatementId) {
        let Evidence { program, effects, .. } = self.evidence;
        let inside: Vec<_> = program.within(statement).collect();
        let computes = |&it: &StatementId| {
            program.statement(it).repeats() && effects.own[it].is_heavy && !effects.whole[it].communicates
        };
        let is_threaded =
            |&it: &StatementId| effects.callees(it).any(|callee| self.evidence.threaded.contains(&callee));
        if inside.iter().any(|it| computes(it) || program.statement(*it).unordered && is_threaded(it)) {
            self.plan.untimed.push(statement);
        }
        self.follow_calls(statement, &inside);
    }

    /// Plans the functions that `calls` call, and stops the clock before `statement` if they call MPI themselves.
    fn follow_calls(&mut self, statement: StatementId, calls: &[StatementId]) {
        let Evidence { program, effects, profile, .. } = self.evidence;
        let callees: Vec<_> = calls.iter().flat_map(|&call| effects.callees(call)).collect();
        let communicates = |&callee: &FunctionId| effects.whole[(callee, 0)].communicates;
        let is_closed = |&callee: &FunctionId| !self.evidence.is_editable((callee, 0));
        let calls_mpi = calls.iter().any(|&call| effects.own[call].communicates)
            || callees.iter().any(|callee| communicates(callee) && is_closed(callee));
        // A function that computes an argument must not start a part, or the call of MPI would count as its time.
        let is_absorbed = calls_mpi && !self.is_open(statement) && !callees.iter().any(communicates);
        if calls_mpi && self.evidence.is_editable(statement) {
            let charge = self.plan.charges.entry(statement).or_default();
            (charge.communicates, charge.is_absorbed) = (true, is_absorbed);
            charge.tests_by_mpi =
                program.statement(statement).repeats() && effects.own[statement].communicates;
            if is_absorbed {
                charge.operations += callees.iter().map(|&callee| profile.each[(callee, 0)]).sum::<f64>();
                return;
            }
        }
        for callee in callees {
            self.function(callee);
            if calls_mpi && self.evidence.is_editable((callee, 0)) {
                self.plan.charges.entry((callee, 0)).or_default().returns_to_mpi = true;
            }
        }
    }

    fn absorb(&mut self, parent: StatementId, statement: StatementId) {
        let Work { sized, is_guess, depends_on_branches } =
            Work::of(self.evidence, statement, &|inner| self.knows_size(statement, inner));
        let part = self.new_part(parent, statement, is_guess);
        // Too frequent to be a part, it adds to the latest one.
        if let (None, Some(latest)) = (part, self.plan.parts.last_mut()) {
            latest.is_guess |= is_guess;
        }
        if let Some(latest) =
            self.plan.parts.last_mut().filter(|_| self.evidence.effects.whole[statement].is_heavy)
        {
            latest.depends_on_branches |= depends_on_branches;
        }
        let operations = if sized.is_some() { 1.0 } else { self.evidence.profile.each[statement] };
        self.plan
            .charges
            .insert(statement, Charge { part, operations, sized, is_absorbed: true, ..Charge::default() });
    }
}

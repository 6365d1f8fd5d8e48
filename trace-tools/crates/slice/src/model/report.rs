//! Puts the profile and the formulae into the answer.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::answer::{Block, Branch, Formula, Model, TimedPart};
use super::costs::Fitted;
use super::formula::{Formulae, Measured};
use super::plan::Plan;
use crate::ir::{FunctionId, Kind, StatementId};
use crate::workspace::Workspace;

pub fn add_formulae(model: &mut Model, workspace: &Workspace, formulae: &Formulae, main: FunctionId) {
    let program = formulae.program;
    let mut functions = formulae.effects.reachable(program, program.within((main, 0)));
    functions.insert(main);
    for id in functions {
        let (at, terms) = (workspace.line((id, 0)), formulae.of(id, false));
        let calls = formulae.measured.map(|measured| measured.profile.counts[(id, 0)]);
        let each: f64 = terms.iter().filter_map(|term| term.in_run_ns).sum();
        model.formulae.push(Formula {
            function: program.name_of(id).to_owned(),
            file: at.file,
            line: at.line,
            calls: calls.map(|calls| calls as u64),
            time_ns: calls.map(|calls| (calls * each) as u64),
            terms,
        });
    }
    model.formulae.sort_by_key(|formula| Reverse(formula.time_ns));
    model.terms = formulae.of(main, true);
}

pub fn add_profile(model: &mut Model, workspace: &Workspace, formulae: &Formulae, measured: Measured) {
    let (Formulae { program, blocks, .. }, Measured { profile, costs }) = (formulae, measured);
    let mut times: FxHashMap<StatementId, f64> = FxHashMap::default();
    for (id, index) in program.statements() {
        let statement = program.statement((id, index));
        // A loop's test runs with its body.
        let within = if let Kind::Loop(shape) = &statement.kind { shape.body } else { index };
        *times.entry((id, blocks.leaders[(id, within)])).or_default() +=
            profile.own_work(program, (id, index)) * costs[(id, index)];
        if matches!(statement.kind, Kind::If)
            && blocks.counted.contains_key(&(id, index + 1))
            && profile.counts[(id, index)] > 0.0
        {
            model.branches.push(Branch {
                at: workspace.line((id, index)),
                count: profile.counts[(id, index)] as u64,
                probability: profile.ratio((id, index + 1), (id, index)),
            });
        }
    }
    let is_known = |&(id, index): &StatementId| {
        let parent = program.statement((id, index)).parent;
        blocks.counted.contains_key(&(id, index))
            || parent.is_some_and(|parent| blocks.sized.contains_key(&(id, parent)))
    };
    for leader in program.statements().filter(|&it| blocks.leaders[it] == it.1).filter(is_known) {
        model.blocks.push(Block {
            function: program.name_of(leader.0).to_owned(),
            at: workspace.line(leader),
            count: profile.counts[leader] as u64,
            time_ns: times.get(&leader).map_or(0, |&time| time as u64),
        });
    }
    model.blocks.sort_by_key(|block| Reverse(block.time_ns));
}

pub fn add_parts(model: &mut Model, workspace: &Workspace, plan: &Plan, fitted: &[Fitted]) {
    let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
    for (part, fitted) in
        plan.parts.iter().zip(&fitted[1..]).filter(|(_, fitted)| fitted.work_of_visit.is_some())
    {
        model.parts.push(TimedPart {
            at: workspace.line(part.at),
            time_ns: fitted.time as u64,
            fit_error: share(fitted.deviation, fitted.time),
            guess: fitted.is_guess,
        });
    }
    model.parts.sort_by_key(|part| Reverse(part.time_ns));
    let time = fitted.iter().map(|part| part.time).sum();
    model.computation_ns = Some(time as u64);
    model.fit_error = Some(share(fitted.iter().map(|part| part.deviation).sum(), time));
}

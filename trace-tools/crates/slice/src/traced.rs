//! Reads off a trace how many passes a loop made, each time that it ran.

use std::path::Path;

use rustc_hash::FxHashMap;
use trace_format::SiteId;
use trace_load::{Rank, Run};

use crate::ir::{Function, Kind, Program, StatementId};

/// None unless all ranks agree, and the loop has a call of MPI that tells its passes apart.
pub fn passes(program: &Program, (id, the_loop): StatementId, run: &Run) -> Option<Vec<u32>> {
    let function = &program.functions[id.index()];
    let source = &program.files[function.file.index()];
    let extent = function.statements[the_loop].extent.as_ref()?;
    let lines = source.line_of(extent.start)..=source.line_of(extent.end - 1);
    let steady = steady_lines(function, the_loop);
    let of_rank = |rank: &Rank| {
        // For each site within the loop, whether it is reached through a line that runs in every pass.
        let mut known: FxHashMap<SiteId, Option<bool>> = FxHashMap::default();
        let mut visits = vec![FxHashMap::<SiteId, u32>::default()];
        rank.for_each_event(|event| {
            if !event.shape.function.is_mpi() || event.shape.failed_poll {
                return;
            }
            let site = event.shape.site;
            let place = *known.entry(site).or_insert_with(|| {
                let is_here = |file: &String| Path::new(file).file_name() == source.path.file_name();
                let frames = run.path(rank, site).frames.iter();
                let own = frames.filter(|frame| frame.file.as_ref().is_some_and(is_here));
                own.filter_map(|frame| frame.line)
                    .find(|line| lines.contains(line))
                    .map(|it| steady.contains(&it))
            });
            match (place, visits.last_mut()) {
                (Some(true), Some(calls)) => *calls.entry(site).or_default() += 1,
                (None, Some(calls)) if !calls.is_empty() => visits.push(FxHashMap::default()),
                _ => {}
            }
        });
        visits.iter().filter_map(|calls| passes_of(calls.values().copied())).collect::<Vec<_>>()
    };
    let counts = of_rank(run.ranks.first()?);
    // With no other call between them, the runs of a loop in a loop look like one.
    let is_nested = function.ancestors(the_loop).any(|up| function.statements[up].repeats());
    let are_apart = counts.len() > usize::from(is_nested);
    (are_apart && run.ranks[1..].iter().all(|rank| of_rank(rank) == counts)).then_some(counts)
}

/// A site in a function that is called may repeat within a pass, so the fewest calls tell the passes. A last pass
/// that was left midway counts too.
fn passes_of(calls: impl Iterator<Item = u32> + Clone) -> Option<u32> {
    let fewest = calls.clone().min()?;
    Some(fewest + u32::from(calls.into_iter().any(|count| count == fewest + 1)))
}

/// The lines of the statements in a loop's body that are in no `if`, `switch` or further loop.
fn steady_lines(function: &Function, the_loop: usize) -> Vec<u32> {
    let statements = &function.statements;
    let is_open = |index: usize| match &statements[index].kind {
        Kind::Loop(shape) => shape.once,
        kind => matches!(kind, Kind::Block),
    };
    let is_steady = |&index: &usize| {
        !statements[index].repeats()
            && function.ancestors(index).take_while(|&up| up != the_loop).all(is_open)
    };
    let acts = |&index: &usize| !statements[index].expressions.is_empty();
    (the_loop + 1..statements[the_loop].end)
        .filter(is_steady)
        .filter(acts)
        .map(|it| statements[it].line)
        .collect()
}

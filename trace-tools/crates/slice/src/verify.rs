//! Builds the original and the slice, traces both on the same input, and compares their matrices.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use trace_analysis::matrix::{Flows, Grid, Kinds, Side};
use trace_format::WorldRank;
use trace_load::{Choice, Filter, Run};

use crate::compiler::Compiler;
use crate::slicing::Request;
use crate::summary::{Difference, Summary, Verification};
use crate::trial::Trial;
use crate::workspace::scratch_in;

/// Messages and bytes, by kind of traffic, sender and receiver.
type Cells = BTreeMap<(&'static str, u32, u32), (u64, u64)>;

/// Runs both versions.
pub fn verify(trial: &Trial, request: &Request, summary: &Summary) -> Result<Verification> {
    let (inputs, compiler) = Compiler::with_inputs(&request.sources)?;
    let scratch = scratch_in(request.output)?;
    let originals: Vec<_> = inputs.iter().map(|input| input.path.clone()).collect();
    let slices: Vec<_> = summary.files.iter().map(|file| file.output.clone()).collect();
    let measure = |name: &str, files: &[PathBuf]| {
        let folder = scratch.path().join(name);
        let (program, traces) = (folder.join("program"), folder.join("traces"));
        fs::create_dir(&folder)?;
        compiler.build(&inputs, files, None, &program)?;
        trial.run(&program, &folder, request.output, |launch| launch.traced(&traces))?;
        let run = Run::open(&traces, &Choice::default())?;
        ensure!(run.is_complete(), "its trace is incomplete");
        Ok(run)
    };
    let original = measure("original", &originals).context("cannot verify: the original")?;
    let slice = measure("slice", &slices).context("cannot verify: the slice")?;

    let (before, after) = (cells(&original), cells(&slice));
    let keys: BTreeSet<_> =
        before.keys().chain(after.keys()).filter(|key| before.get(key) != after.get(key)).collect();
    let difference = |key: &(&'static str, u32, u32)| {
        let [original, slice] = [&before, &after].map(|cells| cells.get(key).copied().unwrap_or_default());
        Difference { traffic: key.0, from: key.1, to: key.2, original, slice }
    };
    Ok(Verification {
        equal: keys.is_empty(),
        ranks: original.size,
        messages: before.values().map(|&(messages, _)| messages).sum(),
        original_ns: original.wall().0,
        slice_ns: slice.wall().0,
        differences: keys.into_iter().map(difference).collect(),
    })
}

fn cells(run: &Run) -> Cells {
    let flows = Flows::of(run, &Filter::default(), Side::Send);
    let own_bin = |rank: WorldRank| Some(rank.0);
    let mut cells = Cells::new();
    for &traffic in Kinds::All.traffic() {
        let grid = Grid::new(&flows, &[traffic], &own_bin, &own_bin);
        cells.extend(
            grid.cells().map(|cell| {
                ((traffic.name(), cell.from, cell.to), (cell.volume.messages, cell.volume.bytes))
            }),
        );
    }
    cells
}

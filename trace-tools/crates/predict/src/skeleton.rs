//! Replays the trace of a skeleton: a program that skips its computation, and tells how long that would have taken.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Serialize;
use trace_base::units::nanos;
use trace_format::builder::RankCopy;
use trace_format::*;
use trace_load::{Choice, Item, Rank, Run, SIMULATED_RUN};
use trace_replay::Plan;

use super::answer::{Breakdown, NetworkUsed};
use super::network::{Network, Nodes};
use super::retime::Times;
use super::scenario::Scenario;
use super::variation::Variation;
use crate::machine::Machine;

/// The name of the empty regions whose parameters are the skipped nanoseconds.
pub const CLOCK_REGION: &str = "mpitrace virtual time";

/// When all ranks leave `MPI_Init`, and how long a call takes that has no price.
const READY: Ticks = Ticks(1_000);
const CALL: Ticks = Ticks(50);

/// What a skeleton is imagined to run on.
pub struct Cluster {
    /// The machine, unless it is a typical one.
    pub machine: Option<Machine>,
    /// The ranks fill one node after another.
    pub ranks_per_node: u32,
}

impl Cluster {
    /// How many times as fast as this machine it computes.
    pub fn speed(&self) -> f64 {
        self.machine.as_ref().map_or(1.0, |machine| machine.speed)
    }
}

/// The times of a simulated run.
#[derive(Debug, Serialize)]
pub struct Simulated {
    /// The file name of the program.
    pub program: String,
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// The nodes that they fill.
    pub nodes: u32,
    /// From `MPI_Init` to `MPI_Finalize`.
    pub predicted_ns: Nanos,
    /// Its source is `file` or `built_in`.
    pub network: NetworkUsed,
    /// The mean over the ranks.
    pub breakdown: Breakdown,
    /// The sends that would wait for ever, since they are too large for this network to buffer.
    pub unbuffered_sends: u64,
}

/// Writes the run that a skeleton stands for into `folder`. `scratch` gets a folder for the step between.
/// Its ranks compute `speed` times as fast as the virtual clock has it.
pub fn replay_skeleton(
    skeleton: &Run,
    cluster: &Cluster,
    speed: f64,
    variation: &Variation,
    scratch: &Path,
    folder: &Path,
) -> Result<Simulated> {
    ensure!(
        !skeleton.ranks.iter().any(Rank::is_partial),
        "the program pauses the recording with MPI_Pcontrol, and a simulation needs every call"
    );
    let between = tempfile::tempdir_in(scratch)?;
    skeleton
        .ranks
        .par_iter()
        .try_for_each(|rank| copy_on_virtual_clock(skeleton, rank, variation, between.path()))?;
    let run = Run::open(between.path(), &Choice::default())?;

    let placed: Vec<u32> = (0..run.size).map(|rank| rank / cluster.ranks_per_node).collect();
    let nodes = Nodes::new(&run, placed.clone());
    let between_nodes = nodes.are_several();
    let mut network = Network::new(&cluster.machine.clone().unwrap_or_else(Machine::typical), nodes);
    let source = if cluster.machine.is_some() { "file" } else { "built_in" };
    let used = NetworkUsed::new(source, between_nodes, network.main_wire());
    let scenario = Scenario { speed, has_own_clocks: true, ..Scenario::new(network) };
    let _task = run.pass("Replaying");
    let mut times = Times::new(folder)?;
    let replay = scenario.replay(&Plan::new(&run), Some(&mut times));
    times.write(&run, &replay.ranks, Some(&placed), folder)?;

    let mean = |sum: f64| sum / f64::from(run.size);
    Ok(Simulated {
        program: run.program().into(),
        ranks: run.size,
        nodes: run.size.div_ceil(cluster.ranks_per_node),
        predicted_ns: nanos(super::wall(&replay.ranks, 0)),
        network: used,
        breakdown: Breakdown::new(|part| mean(replay.ranks.iter().map(|rank| part(&rank.spent)).sum())),
        unbuffered_sends: replay.deadlocks,
    })
}

/// The computation that a thread has skipped at an event, from `MPI_Init` on.
fn skipped_at(rank: &Rank, event: &Event<'_>) -> f64 {
    let is_marker = event.shape.function == Function::Region_begin && event.start >= rank.run_time().start;
    let told = is_marker.then(|| told(&rank.trace.definitions, event.shape.site));
    told.flatten().map_or(0.0, |time| time.0 as f64)
}

fn all_skipped(rank: &Rank, thread: ThreadId) -> f64 {
    let (mut stream, mut sum) = (rank.thread_stream(thread), 0.0);
    while let Some(item) = stream.next() {
        if let Item::Event(event) = item {
            sum += skipped_at(rank, &event);
        }
    }
    sum
}

/// The time that a marker at a site tells, if it is one of the clock's.
fn told(definitions: &Definitions, site: SiteId) -> Option<Ticks> {
    let region = definitions.regions.get(&definitions.sites.get(&site)?.region)?;
    let Some(Parameter::Integer(time)) = region.parameter else { return None };
    (region.name == CLOCK_REGION).then_some(Ticks(time.try_into().ok()?))
}

/// Copies a rank's calls with the skipped computation between them, and no waiting. How often a poll failed says
/// nothing about the real run, so those are left out.
fn copy_on_virtual_clock(run: &Run, rank: &Rank, variation: &Variation, folder: &Path) -> io::Result<()> {
    let traced = &rank.trace.definitions;
    let mut definitions = traced.clone();
    Arc::make_mut(&mut definitions.sites).retain(|&site, _| told(traced, site).is_none());
    Arc::make_mut(&mut definitions.regions).retain(|_, region| region.name != CLOCK_REGION);
    let header = Header {
        run_key: SIMULATED_RUN.into(),
        process: run.header().process.clone(),
        ready: READY,
        ..rank.trace.header.clone()
    };
    let mut copy = RankCopy::create(folder, header, run.header().opened.realtime, &definitions)?;
    let mut end = READY;
    for thread in rank.threads() {
        let (mut stream, mut now, mut number) = (rank.thread_stream(thread), READY, 0);
        let (whole, mut skipped, mut computed) = (all_skipped(rank, thread), 0.0, 0);
        while let Some(item) = stream.next() {
            let Item::Event(event) = item else { continue };
            skipped += skipped_at(rank, &event);
            let span = match event.shape.function {
                Function::Init | Function::Init_thread => Span::call(Ticks(0), READY),
                function if !function.is_mpi() || event.shape.failed_poll => continue,
                _ => {
                    let uneven = variation.time(rank.trace.header.rank.0 as usize, skipped, whole);
                    let burst = (uneven.round() as u64).saturating_sub(computed);
                    computed += burst;
                    Span::call(now + Ticks(burst), now + Ticks(burst) + CALL)
                }
            };
            copy.add(&Event { number, ..event }, span)?;
            end = end.max(if event.shape.function == Function::Finalize { span.start } else { span.end });
            (now, number) = (span.end, number + 1);
        }
    }
    copy.finish(Phase::Finished, end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_typical_machine_is_slower_between_nodes() {
        let machine = Machine::typical();
        assert!(machine.link(true).latency() > machine.link(false).latency());
    }
}

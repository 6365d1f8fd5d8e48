//! How long a traced run would take on another machine, or with something about it mended.

mod answer;
mod estimate;
pub mod machine;
mod moment;
mod network;
mod pace;
mod replay;
mod retime;
mod samples;
mod scenario;
mod sites;
mod skeleton;
mod stalls;
mod variation;

use std::path::Path;

use anyhow::{Result, ensure};
use trace_analysis::balance::Balance;
use trace_analysis::barriers::Needless;
use trace_base::units;
use trace_base::units::nanos;
use trace_format::Nanos;
use trace_load::{Rank, Run};
use trace_replay::Plan;

use crate::machine::{Link, Machine};
pub use answer::{Breakdown, CriticalPath, NetworkUsed, Prediction, RankPrediction, Tolerance};
use moment::Lanes;
use network::{Network, Nodes};
use scenario::{Free, Outcome, Replayed, Scenario};
pub use sites::{IdealRun, IdealSite, ideal_run};
pub use skeleton::{CLOCK_REGION, Cluster, Simulated, replay_skeleton};
pub use variation::Variation;

/// The extra latencies of the lanes, as shares of the run time per event of the busiest rank.
const PROBES: Lanes = [0.0, 0.025, 0.1, 0.4, 2.0, 25.0];
/// The slow-downs for which the tolerated latency is given.
const SLOWDOWNS: [f64; 3] = [0.01, 0.05, 0.1];
/// A model that misses the traced run's own time by more than this gets a warning.
const DOUBTFUL_ERROR: f64 = 0.15;
/// A prediction gets a warning if stalls make up more than this share of it.
const MANY_STALLS: f64 = 0.1;

/// What is to be different. Times are nanoseconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WhatIf {
    /// The machine, in place of one that is fitted to the trace.
    pub machine: Option<Machine>,
    /// The one-way time of an empty message.
    pub latency: Option<f64>,
    /// The time for each byte.
    pub per_byte: Option<f64>,
    /// The time that a rank spends on each message.
    pub overhead: Option<f64>,
    /// How many times as fast the processor computes.
    pub speed: Option<f64>,
    /// The node of each rank.
    pub nodes: Option<Vec<u32>>,
    /// Whether messages and collectives take no time.
    pub ideal_network: bool,
    /// Whether all ranks compute equally long.
    pub perfect_balance: bool,
    /// Whether the needless barriers are left out.
    pub remove_barriers: bool,
    /// Whether the stalls of the traced run are left out.
    pub remove_stalls: bool,
}

fn wall(ranks: &[Outcome], lane: usize) -> f64 {
    ranks.iter().map(|rank| rank.duration(lane)).fold(0.0, f64::max)
}

/// The rank that takes longest.
fn longest(ranks: &[Outcome]) -> &Outcome {
    ranks.iter().max_by(|a, b| a.duration(0).total_cmp(&b.duration(0))).expect("a run has a rank")
}

/// Replays a run. With a `folder`, writes the predicted run there as a trace.
pub fn predict(run: &Run, what_if: &WhatIf, folder: Option<&Path>) -> Result<Prediction> {
    ensure!(
        what_if.nodes.as_ref().is_none_or(|nodes| nodes.len() == run.size as usize),
        "the placement is for {} ranks, but the trace has {}. Run `trace-tools place` on this trace",
        what_if.nodes.as_ref().map_or(0, Vec::len),
        run.size
    );
    let plan = Plan::new(run);
    let fitted = estimate::estimate(&plan);
    let (scenario, machine, network) = scenario(run, what_if, &fitted);
    let _task = run.pass("Replaying");
    let baseline = || {
        let traced = Network::new(&fitted, Nodes::traced(run));
        let unchanged = Scenario { traced: Some(traced.clone()), ..Scenario::new(traced) };
        (*what_if != WhatIf::default()).then(|| unchanged.replay(&plan, None).ranks)
    };
    let mut times = folder.map(retime::Times::new).transpose()?;
    let observer = times.as_mut().map(|times| times as _);
    let (replay, baseline) = rayon::join(|| scenario.replay(&plan, observer), baseline);
    if let (Some(times), Some(folder)) = (times, folder) {
        times.write(run, &replay.ranks, what_if.nodes.as_deref(), folder)?;
    }
    let unchanged = baseline.as_ref().unwrap_or(&replay.ranks);
    let with_tracer = unchanged.iter().map(|rank| rank.duration(0) + rank.end.tracer).fold(0.0, f64::max);
    let (unchanged_ns, with_tracer) = (nanos(wall(unchanged, 0)), nanos(with_tracer));
    warn(run, what_if, &replay, with_tracer);

    let (ranks, count) = (&replay.ranks, replay.ranks.len() as f64);
    let walls: Lanes = std::array::from_fn(|lane| wall(ranks, lane));
    let of_rank = |outcome: &Outcome| RankPrediction {
        rank: outcome.rank,
        predicted_ns: nanos(outcome.duration(0)),
        breakdown: Breakdown::new(|part| part(&outcome.spent)),
    };
    Ok(Prediction {
        program: run.program().into(),
        ranks: run.size,
        measured_ns: run.wall(),
        tracer_ns: with_tracer - unchanged_ns,
        predicted_ns: nanos(walls[0]),
        baseline_ns: baseline.is_some().then_some(unchanged_ns),
        network,
        breakdown: Breakdown::new(|part| ranks.iter().map(|rank| part(&rank.spent)).sum::<f64>() / count),
        critical_path: CriticalPath::new(longest(ranks)),
        latency_tolerance: SLOWDOWNS.map(|slowdown| Tolerance::new(slowdown, &scenario.extra, &walls)).into(),
        removed_barriers: scenario.needless.as_ref().map(|needless| match replay.barriers {
            0 => Vec::new(),
            _ => needless.lines().into_iter().collect(),
        }),
        by_rank: ranks.iter().map(of_rank).collect(),
        machine,
    })
}

/// Says what makes the prediction doubtful. `baseline` is the replayed time with nothing changed, tracer and all.
fn warn(run: &Run, what_if: &WhatIf, replay: &Replayed, baseline: Nanos) {
    if replay.unmatched > 0 {
        let operations = units::plural(replay.unmatched, "operation");
        run.warn(format!("the trace has no partner for {operations}, so their measured time is kept"));
    }
    if replay.deadlocks > 0 && what_if.machine.is_some() {
        run.warn(format!(
            "the program would hang on this machine: it needs {} above the eager limit to be buffered, as the \
             prediction assumes. `trace-tools check` finds them",
            units::plural(replay.deadlocks, "send")
        ));
    }
    let is_partial = run.ranks.iter().any(Rank::is_partial);
    if is_partial && run.is_imported() {
        run.warn(
            "calls whose records the archive lacks wait for no partner, so the prediction is only a guess"
                .into(),
        );
    } else if is_partial {
        run.warn(
            "pauses and excluded calls count as computation, so no change of the network affects them".into(),
        );
    }
    let stalls =
        replay.ranks.iter().map(|rank| rank.end.path.stalls).fold(0.0, f64::max) / wall(&replay.ranks, 0);
    if stalls > MANY_STALLS {
        run.warn(format!(
            "{} of the predicted time is stalls of the traced run: ranks lost their cores inside MPI, or waited for a \
             partner to call MPI again. --remove-stalls leaves them out",
            units::percent(stalls)
        ));
    }
    let error = baseline.0 as f64 / run.wall().0 as f64 - 1.0;
    if error.abs() > DOUBTFUL_ERROR {
        run.warn(format!(
            "with nothing changed the model is off by {}, so do not rely on it for this run. The usual cause is ranks \
             that shared their cores",
            units::signed_percent(error)
        ));
    }
}

fn scenario(run: &Run, what_if: &WhatIf, fitted: &Machine) -> (Scenario, Machine, NetworkUsed) {
    let (mut machine, mut source) =
        what_if.machine.clone().map_or((fitted.clone(), "trace"), |given| (given, "file"));
    if what_if.ideal_network {
        (machine, source) = (Machine { within: Some(Link::ideal()), between: None, ..machine }, "ideal");
    }
    let nodes = what_if.nodes.clone().map_or_else(|| Nodes::traced(run), |nodes| Nodes::new(run, nodes));
    let between_nodes = nodes.are_several();
    let described = what_if.latency.is_some() && what_if.per_byte.is_some() || what_if.ideal_network;
    if between_nodes
        && machine.between.is_none()
        && !described
        && (what_if.nodes.is_some() || source == "file")
    {
        run.warn(format!(
            "the {source} tells nothing about the network between nodes, so it is taken to be as fast as within one. \
             Calibrate on two nodes, or give --latency and --bandwidth"
        ));
    }
    let mut network = Network::new(&machine, nodes);
    let wire = network.main_wire();
    wire.latency = what_if.latency.unwrap_or(wire.latency);
    wire.per_byte = what_if.per_byte;
    wire.overhead = what_if.overhead;
    let used = NetworkUsed::new(source, between_nodes, wire);
    let speed = what_if.speed.unwrap_or(machine.speed);
    let events = run.ranks.iter().map(|rank| rank.event_count()).max().unwrap_or(0).max(1);
    let per_event = run.wall().0 as f64 / speed / events as f64 + wire.latency;
    // A stall may be a wait for a partner that computes, which balance would end.
    let stalls = !(what_if.remove_stalls || what_if.ideal_network || what_if.perfect_balance);
    let scenario = Scenario {
        traced: stalls.then(|| Network::new(fitted, Nodes::traced(run))),
        network,
        speed,
        extra: PROBES.map(|share| share * per_event),
        free: if what_if.ideal_network { Free::Communication } else { Free::Nothing },
        balance: what_if.perfect_balance.then(|| Balance::of(run)),
        needless: what_if.remove_barriers.then(|| Needless::of(run)),
        keeps_tracer: false,
        has_own_clocks: false,
    };
    (scenario, machine, used)
}

#[cfg(test)]
mod tests;

//! A run in which MPI takes no time, site by site. The waiting that remains is the program's own.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_analysis::profile::is_start_or_end;
use trace_format::{Event, Function, SiteId, WorldRank};
use trace_load::Run;
use trace_replay::Plan;

use super::network::{Network, Nodes};
use super::scenario::{Before, Free, Observer, Scenario};
use crate::machine::{Link, Machine};

/// Nanoseconds before and within the calls of one site.
#[derive(Clone, Copy, Default)]
pub struct IdealSite {
    /// Before the calls.
    pub computation: f64,
    /// Within the calls.
    pub waiting: f64,
    /// As measured, between the polls of loops that only wait.
    pub idle: f64,
}

/// The sites of each rank, by its number.
pub struct IdealRun(pub Vec<FxHashMap<(Function, SiteId), IdealSite>>);

impl Observer for IdealRun {
    fn event(&mut self, rank: WorldRank, event: &Event<'_>, before: Before, times: Option<Range<f64>>) {
        if let Some(times) = times {
            let site = self.0[rank.0 as usize].entry((event.shape.function, event.shape.site)).or_default();
            site.computation += before.computation;
            site.idle += before.idle.0 as f64;
            site.waiting += if is_start_or_end(event.shape.function) { 0.0 } else { times.end - times.start };
        }
    }
}

/// Replays a run on a network that takes no time.
pub fn ideal_run(run: &Run) -> IdealRun {
    let machine = Machine { speed: 1.0, within: Some(Link::ideal()), between: None };
    let scenario = Scenario {
        free: Free::Everything,
        keeps_tracer: true,
        ..Scenario::new(Network::new(&machine, Nodes::traced(run)))
    };
    let _task = run.pass("Replaying");
    let mut sites = IdealRun(vec![FxHashMap::default(); run.size as usize]);
    scenario.replay(&Plan::new(run), Some(&mut sites));
    sites
}

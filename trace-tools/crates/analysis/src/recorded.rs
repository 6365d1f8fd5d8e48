//! What the tracer's options added to a trace or left out of it, and what makes it large.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_base::order::Order;
use trace_base::units;
use trace_format::{Action, Bytes, Family, Function, Nanos, SiteId};
use trace_load::symbols::{Call, Location, PathWeights};
use trace_load::{Filter, Rank, Run};

use crate::samples::{Sampling, sampling};
use crate::totals;

/// The part of `info` about the options.
#[derive(Clone, Debug, Serialize)]
pub struct Recorded {
    /// Whether some rank paused its recording or excluded functions.
    pub partial: bool,
    /// The longest that a rank was paused.
    pub paused_ns: Nanos,
    /// The functions that some rank excluded.
    pub excluded: BTreeSet<&'static str>,
    /// How the sampling went, if there was any.
    pub sampling: Option<Sampling>,
    /// Each counter that was asked for, and how many ranks have readings of it.
    pub counters: BTreeMap<String, u32>,
    /// The sites and regions with the most events, largest first.
    pub largest: Vec<Source>,
    /// The settings that would leave the largest out.
    pub shrink: Option<Shrink>,
}

/// A site or region, and its part of the trace.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Source {
    /// The MPI function, if it is a site.
    pub function: Option<&'static str>,
    /// Its place.
    pub site: Option<Arc<Location>>,
    /// Its path with the most events.
    #[serde(flatten, serialize_with = "Call::serialize_path")]
    pub heaviest: Option<Call>,
    /// The name, if it is a region.
    pub region: Option<String>,
    /// Its share of the events. A fold of failed polls is one event, and a region's visit two.
    pub share: f64,
    /// That share of the trace's size.
    pub bytes: Bytes,
}

/// A way to make the trace smaller.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shrink {
    /// `MPITRACE_EXCLUDE`, `MPITRACE_EXCLUDE_REGIONS` or both, with their values.
    pub settings: BTreeMap<&'static str, String>,
    /// The share of the events that they leave out.
    pub share: f64,
}

/// Shares come from so many blocks each of so many ranks, spread evenly.
const LOOKED_AT: usize = 32;
const LISTED: usize = 20;
/// A function or region is worth leaving out from this share of the events on.
const WORTH_EXCLUDING: f64 = 0.1;

fn evenly<T>(items: &[T]) -> impl Iterator<Item = &T> + Clone {
    let count = items.len().min(LOOKED_AT);
    (0..count).map(move |at| &items[(2 * at + 1) * items.len() / (2 * count)])
}

/// Looks at the options of a run.
pub fn recorded(run: &Run) -> Recorded {
    let mut counters = BTreeMap::<String, u32>::new();
    for rank in run.ranks.iter().filter(|rank| !rank.trace.definitions.counters.is_empty()) {
        let read = BTreeSet::from_iter(
            totals::of(run, rank, &Filter::default()).counts.into_keys().map(|key| key.1),
        );
        for (id, name) in &rank.trace.definitions.counters {
            *counters.entry(name.clone()).or_default() += u32::from(read.contains(id));
        }
    }
    let recordings = || run.ranks.iter().map(|rank| &rank.trace.definitions.recording);
    let mut tally = Tally::default();
    for rank in evenly(&run.ranks) {
        tally.add(run, rank);
    }
    let size: Bytes = run.ranks.iter().map(Rank::file_size).sum();
    let whole = tally.events.values().sum::<f64>().max(1.0);
    let source = |(origin @ (function, site, region), events): (&Origin, &f64)| Source {
        function: function.map(Function::name),
        site: Option::clone(site),
        heaviest: tally.paths.get(origin).and_then(PathWeights::heaviest),
        region: Option::clone(region),
        share: events / whole,
        bytes: Bytes((size.0 as f64 * events / whole) as u64),
    };
    let mut largest: Vec<Source> = tally.events.iter().map(source).collect();
    largest.order_by(|a, b| b.share.total_cmp(&a.share));
    largest.truncate(LISTED);
    Recorded {
        partial: recordings().any(|recording| recording.is_partial()),
        paused_ns: run.ranks.iter().map(Rank::paused).max().unwrap_or_default(),
        excluded: recordings()
            .flat_map(|recording| &recording.excluded)
            .map(|function| function.name())
            .collect(),
        sampling: sampling(run),
        counters,
        largest,
        shrink: tally.shrink(run, whole),
    }
}

/// A function with its site, or the name of a region.
type Origin = (Option<Function>, Option<Arc<Location>>, Option<String>);

#[derive(Default)]
struct Tally {
    events: BTreeMap<Origin, f64>,
    paths: BTreeMap<Origin, PathWeights>,
    /// The functions that start or end requests.
    with_requests: BTreeSet<Function>,
}

impl Tally {
    fn add(&mut self, run: &Run, rank: &Rank) {
        let mut events = FxHashMap::<(Function, SiteId), u64>::default();
        for block in evenly(&rank.trace.blocks).filter_map(|block| rank.read(block)) {
            for event in block.events(rank.timebase) {
                *events.entry((event.shape.function, event.shape.site)).or_default() += 1;
            }
            let has_request =
                |action: &Action| action.started().is_some() || matches!(action, Action::Request(_));
            let shapes = block
                .shapes()
                .filter(|shape| shape.function.is_mpi() && shape.actions.iter().any(has_request));
            self.with_requests.extend(shapes.map(|shape| shape.function.base()));
        }
        let scale = units::share(rank.event_count(), events.values().sum());
        let definitions = &rank.trace.definitions;
        for ((function, site), count) in events {
            let region =
                || definitions.regions.get(&definitions.sites.get(&site)?.region).map(|it| it.name.clone());
            let key = match function {
                _ if function == Function::Skipped || function.is_plain_file() => (None, None, None),
                Function::Region_begin | Function::Region_end => (None, None, region()),
                _ => (Some(function.base()), Some(run.location(rank, site)), None),
            };
            if key.1.is_some() {
                self.paths.entry(key.clone()).or_default().add(function, run.path(rank, site), count);
            }
            *self.events.entry(key).or_default() += count as f64 * scale;
        }
    }

    fn shrink(&self, run: &Run, whole: f64) -> Option<Shrink> {
        let mut functions = BTreeMap::<Function, f64>::new();
        let mut regions = BTreeMap::<&str, f64>::new();
        for ((function, _, region), events) in &self.events {
            function
                .filter(|it| it.family() != Family::Environment)
                .inspect(|it| *functions.entry(*it).or_default() += events / whole);
            region.as_ref().inspect(|region| *regions.entry(region).or_default() += events / whole);
        }
        regions.retain(|_, share| *share >= WORTH_EXCLUDING);
        // Regions go first, since the analyses of MPI lose nothing by that.
        if regions.values().sum::<f64>() >= 0.5 {
            functions.clear();
        }
        // The end of a recorded request is kept even if its call is excluded, so these go together.
        let requests =
            functions.iter().any(|(it, &share)| share >= WORTH_EXCLUDING && self.with_requests.contains(it));
        functions
            .retain(|it, share| *share >= WORTH_EXCLUDING || requests && self.with_requests.contains(it));
        let lists = [
            (
                "MPITRACE_EXCLUDE",
                functions.keys().map(|function| function.name().into()).collect::<Vec<String>>(),
            ),
            ("MPITRACE_EXCLUDE_REGIONS", regions.keys().map(|name| name.replace([',', ';'], "?")).collect()),
        ];
        let setting = |(name, list): (&'static str, Vec<String>)| {
            (name, Vec::from_iter(run.header().settings.get(name).cloned().into_iter().chain(list)).join(","))
        };
        let settings: BTreeMap<_, _> =
            lists.into_iter().filter(|(_, list)| !list.is_empty()).map(setting).collect();
        (!settings.is_empty())
            .then(|| Shrink { settings, share: functions.values().chain(regions.values()).sum() })
    }
}

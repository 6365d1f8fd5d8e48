//! What `scale` and `diff` keep of a run: sums, which a trace of totals has too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use trace_analysis::profile::is_start_or_end;
use trace_analysis::totals::{self, Merge};
use trace_format::sums::totals::Totals;
use trace_format::{Function, Nanos, SiteId};
use trace_load::symbols::{Call, PathWeights};
use trace_load::{Filter, Rank, Run};

use crate::counted::Counted;
use crate::keys::{Path, Site};

/// Sums over all the ranks: calls and their nanoseconds, or messages and their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub count: f64,
    pub amount: f64,
}

#[derive(Debug, Default)]
pub struct Summary {
    /// Which run it is.
    pub folder: PathBuf,
    pub run: usize,
    pub program: String,
    pub ranks: u32,
    pub wall: Nanos,
    pub complete: bool,
    /// The build ids of the binaries that call MPI.
    pub builds: BTreeSet<Vec<u8>>,
    /// Each traced rank's time outside MPI.
    pub computation: Vec<f64>,
    /// The MPI calls within the run time.
    pub sites: BTreeMap<Site, Sums>,
    /// The time of each of those by its paths.
    weights: FxHashMap<Site, PathWeights>,
    /// The same calls by path.
    pub paths: BTreeMap<Path, Sums>,
    pub counted: Counted,
    /// Visits and inclusive time, by path.
    pub regions: BTreeMap<String, Sums>,
}

impl Sums {
    pub fn add(&mut self, more: Self) {
        self.count += more.count;
        self.amount += more.amount;
    }
}

impl Summary {
    pub fn of(run: &Run) -> Self {
        let sums = totals::fold(run, &Filter::default(), Self::default, |sums, rank, totals| {
            sums.add(run, rank, totals)
        });
        let modules = run.ranks.iter().flat_map(|rank| rank.trace.definitions.modules.values());
        Self {
            folder: run.folder.clone(),
            run: run.index + 1,
            program: run.program().into(),
            ranks: run.size,
            wall: run.wall(),
            complete: run.is_complete(),
            builds: modules.map(|module| module.build_id.clone()).collect(),
            ..sums
        }
    }

    fn add(&mut self, run: &Run, rank: &Rank, totals: &Totals) {
        let mut own = BTreeMap::<(Function, SiteId), Sums>::default();
        for (key, sums) in totals.calls.iter().filter(|(key, _)| !is_start_or_end(key.function)) {
            let time = if key.function.is_mpi() { sums.time - sums.nested } else { sums.time };
            let more = Sums { count: sums.calls as f64, amount: rank.timebase.duration(time).0 as f64 };
            own.entry((key.function, key.site)).or_default().add(more);
        }
        let mut outside = rank.duration().0 as f64;
        for ((function, site), sums) in own {
            if function.is_mpi() {
                outside -= sums.amount;
                let place = Site::new(run, rank, function, site);
                self.weights.entry(place.clone()).or_default().add(
                    function,
                    run.path(rank, site),
                    sums.amount as u64,
                );
                self.paths.entry(Path::new(run, rank, function, site)).or_default().add(sums);
                self.sites.entry(place).or_default().add(sums);
            } else if function == Function::Region_end {
                self.regions.entry(rank.regions(site).join("/")).or_default().add(sums);
            }
        }
        self.counted.add(run, rank, totals);
        self.computation.push(outside.max(0.0));
    }

    /// The path that has most of a site's time.
    pub fn heaviest_path(&self, site: &Site) -> Option<Call> {
        self.weights.get(site)?.heaviest()
    }

    /// A sum over the traced ranks, as their mean.
    pub fn per_rank(&self, sum: f64) -> f64 {
        sum / self.computation.len() as f64
    }

    /// The mean time outside MPI.
    pub fn mean_computation(&self) -> f64 {
        self.per_rank(self.computation.iter().sum())
    }
}

impl Merge for Summary {
    fn merge(mut self, other: Self) -> Self {
        self.computation.extend(other.computation);
        for (site, sums) in other.sites {
            self.sites.entry(site).or_default().add(sums);
        }
        for (site, paths) in other.weights {
            self.weights.entry(site).or_default().merge(paths);
        }
        for (path, sums) in other.paths {
            self.paths.entry(path).or_default().add(sums);
        }
        self.counted.merge(other.counted);
        for (path, sums) in other.regions {
            self.regions.entry(path).or_default().add(sums);
        }
        self
    }
}

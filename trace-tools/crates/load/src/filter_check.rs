//! Refuses a filter that names what a run does not have, and says what it has.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use trace_base::units::{self, RankSet};
use trace_format::Nanos;

use crate::exchange::{Alone, Exchange};
use crate::{Filter, Rank, Run};

/// How many names a refusal lists.
const LISTED: usize = 12;

/// What one worker's ranks have of the things that a filter names.
#[derive(Clone, Serialize, Deserialize)]
struct Found {
    ranks: RankSet,
    end: Nanos,
    is_summary: bool,
    /// For communicators and for regions: whether each pattern matches, and some names that there are.
    names: [(Vec<bool>, Vec<String>); 2],
}

fn some<'a>(wanted: bool, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    BTreeSet::from_iter(names.take_while(|_| wanted)).into_iter().take(LISTED + 1).map(Into::into).collect()
}

impl Filter {
    /// Fails if the filter can keep nothing of this run.
    pub fn check(&self, run: &Run) -> Result<()> {
        self.check_shared(run, &mut Alone)
    }

    /// [`check`](Self::check) for a run that is spread over workers, who all get the same result.
    pub fn check_shared(&self, run: &Run, exchange: &mut dyn Exchange) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let shares = exchange.allgather(self.find(run))?;
        let present =
            RankSet::of_ranges(shares.iter().flat_map(|share| share.ranks.ranges().iter().copied()));
        if !present.iter().any(|rank| self.keeps_rank(rank)) {
            bail!("--ranks keeps nothing: the trace has {}", present.phrase());
        }
        for (kind, (noun, patterns)) in
            [("communicator", &self.comm), ("region", &self.region)].iter().enumerate()
        {
            let Some(at) =
                (0..patterns.len()).find(|&at| !shares.iter().any(|share| share.names[kind].0[at]))
            else {
                continue;
            };
            let mut names =
                some(true, shares.iter().flat_map(|share| &share.names[kind].1).map(String::as_str));
            names.iter_mut().skip(LISTED).for_each(|name| *name = "...".into());
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            // An error may have several lines, and a name must not add one.
            let names = names.replace('\n', r"\n");
            bail!("the run has no {noun} {}. It has: {names}", patterns[at].text);
        }
        let end = shares.iter().map(|share| share.end).max().unwrap_or_default();
        match self.window() {
            _ if self.has_window() && shares.iter().any(|share| share.is_summary) => {
                bail!("--since and --until need events, and the run has only totals (MPITRACE_MODE=summary)")
            }
            window if window.is_empty() => bail!("--until must be later than --since"),
            window if window.start > end => {
                bail!("--since keeps nothing: the trace ends at {}", units::time(end))
            }
            _ => Ok(()),
        }
    }

    fn find(&self, run: &Run) -> Found {
        let comms = || run.comms.iter().map(|(_, comm)| comm);
        let paths = || {
            run.ranks
                .iter()
                .flat_map(|rank| rank.trace.definitions.sites.keys().map(|&site| rank.regions(site)))
        };
        let regions = run.ranks.iter().flat_map(|rank| rank.trace.definitions.regions.values());
        let comm_matches = self.comm.iter().map(|name| comms().any(|comm| name.names(comm)));
        let region_matches = self.region.iter().map(|name| paths().any(|path| name.encloses(&path)));
        Found {
            ranks: run.ranks.iter().map(Rank::id).collect(),
            end: run.ranks.iter().map(Rank::last_heard).max().unwrap_or_default(),
            is_summary: run.is_summary(),
            names: [
                (comm_matches.collect(), some(!self.comm.is_empty(), comms().map(|comm| &*comm.name))),
                (
                    region_matches.collect(),
                    some(!self.region.is_empty(), regions.map(|region| &*region.name)),
                ),
            ],
        }
    }
}

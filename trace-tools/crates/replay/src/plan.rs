//! The first pass, which any number of replays can share.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use trace_format::{CommRank, Nanos, WorldRank};
use trace_load::exchange::{Alone, Exchange};
use trace_load::{Communicator, GlobalComm, Rank, Run};

use crate::lookahead::Lookahead;
use crate::repair::{Outage, Repair};
use crate::turn::Handovers;
use crate::{Namer, Uses, Walk, census};

/// What one worker must know of its ranks before it matches them.
pub struct Plan<'a> {
    /// The run.
    pub run: &'a Run,
    /// This worker's ranks, as places in [`Run::ranks`].
    pub share: Range<usize>,
    /// A replay may end once every rank has got past this time. Its tally then depends on the spread.
    pub horizon: Nanos,
    pub(crate) repairs: FxHashMap<WorldRank, Repair>,
    /// The ranks that have gaps, ascending.
    broken: Vec<WorldRank>,
    /// Whether no rank has gaps, pauses or excluded functions.
    pub(crate) unbroken: bool,
    /// Whether any rank has pauses or excluded functions.
    pub(crate) partial: bool,
    pub(crate) lookaheads: Vec<Lookahead>,
    pub(crate) handovers: Handovers,
    /// How many ranks have each communicator in their traces.
    present: Vec<u32>,
    /// For each communicator, the rank whose worker gathers its collectives.
    gatherers: Vec<WorldRank>,
}

impl<'a> Plan<'a> {
    /// The plan for all the ranks, from their beginnings.
    pub fn new(run: &'a Run) -> Self {
        Self::from_checkpoints(run, |_| None)
    }

    /// The plan for all the ranks, each from the checkpoint whose index `choose` gives.
    pub fn from_checkpoints(run: &'a Run, choose: impl Fn(&Rank) -> Option<usize> + Sync) -> Self {
        Self::make(run, &mut Alone, choose).expect("a lone worker exchanges nothing")
    }

    /// One worker's plan. It reads the events of that worker's ranks only.
    pub fn shared(run: &'a Run, exchange: &mut dyn Exchange) -> Result<Self> {
        Self::make(run, exchange, |_| None)
    }

    fn make(
        run: &'a Run,
        exchange: &mut dyn Exchange,
        choose: impl Fn(&Rank) -> Option<usize> + Sync,
    ) -> Result<Self> {
        let share = run.places(exchange.share(run.size));
        let _task = run.pass("Looking ahead");
        let lookaheads: Vec<_> = run.ranks[share.clone()].par_iter().map(Lookahead::of).collect();
        let mut present = vec![0; run.comms.len()];
        run.ranks.iter().flat_map(Rank::comms).for_each(|(_, comm)| present[comm.0 as usize] += 1);

        // Taking turns between the ends spreads the columns of a grid over two workers, not one.
        let gatherer = |comm: u32| {
            let Communicator { members, made_by: (first, _), .. } = &run.comms[GlobalComm(comm)];
            let last =
                members.get(CommRank(members.len().saturating_sub(1))).filter(|last| last.0 < run.size);
            last.filter(|_| comm % 2 == 1).unwrap_or(*first)
        };
        let gatherers = (0..run.comms.len() as u32).map(gatherer).collect();

        let ranks = run.ranks[share.clone()].iter().zip(&lookaheads);
        let outages: BTreeMap<_, _> = ranks
            .filter_map(|(rank, seen)| Some((rank.id(), Outage::of(rank, seen, choose(rank))?)))
            .collect();
        let broken = exchange.allgather(Vec::from_iter(outages.keys().copied()))?.concat();
        let partial = run.ranks.iter().any(Rank::is_partial);
        let unbroken = broken.is_empty() && !partial;
        let mut repairs = FxHashMap::default();
        if !broken.is_empty() {
            repairs =
                census::repairs(run, (&run.ranks[share.clone()], &lookaheads), outages, &broken, exchange)?;
        }
        let (handovers, horizon) = (Handovers::default(), Nanos(u64::MAX));
        Ok(Self {
            run,
            share,
            horizon,
            repairs,
            broken,
            unbroken,
            partial,
            lookaheads,
            handovers,
            present,
            gatherers,
        })
    }

    /// This worker's ranks.
    pub fn ranks(&self) -> &'a [Rank] {
        &self.run.ranks[self.share.clone()]
    }

    /// What each of this worker's ranks uses.
    pub fn uses(&self) -> impl Iterator<Item = (&'a Rank, Uses)> {
        self.ranks().iter().zip(self.lookaheads.iter().map(|lookahead| lookahead.uses))
    }

    /// Whether events of a rank, which may be another worker's, are lost or were dropped.
    pub fn has_gaps(&self, rank: &Rank) -> bool {
        rank.trace.header.dropped.count() > 0 || self.broken.binary_search(&rank.id()).is_ok()
    }

    /// The walk over one of this worker's ranks.
    pub fn walk(&self, rank: &'a Rank) -> Walk<'a> {
        self.repairs.get(&rank.id()).map_or_else(|| Walk::new(rank), |repair| repair.outage.walk(rank))
    }

    /// The namer for that walk.
    pub(crate) fn namer(&'a self, rank: &'a Rank) -> Namer<'a> {
        let place = self.run.position(rank.id()).expect("a rank of this run");
        let (lookahead, repair) = (&self.lookaheads[place - self.share.start], self.repairs.get(&rank.id()));
        Namer::new(self.run, rank, lookahead, repair, self.unbroken, &self.handovers)
    }

    /// The rank whose worker gathers a communicator's collectives.
    #[inline]
    pub(crate) fn gatherer(&self, comm: GlobalComm) -> WorldRank {
        self.gatherers[comm.0 as usize]
    }

    /// How many members of a communicator have it in their traces.
    pub fn present(&self, comm: GlobalComm) -> u32 {
        self.present[comm.0 as usize]
    }
}

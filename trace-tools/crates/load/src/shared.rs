//! Opens a run that is spread over workers, each of which reads the files of its own ranks only.
//!
//! All workers take each step together, and a failure on one becomes the same error on all.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use trace_base::order::Order;
use trace_format::{RankTrace, WorldRank, file};

use crate::clocks::Clocks;
use crate::exchange::{Exchange, owner};
use crate::pool::Pool;
use crate::run::open_files;
use crate::runs::{Catalogue, Chosen, claims};
use crate::{Choice, Run, folder};

/// What a worker learns of the ranks that are not its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherRanks {
    /// Nothing: they are not in [`Run::ranks`]. That is enough for a fold.
    Nothing,
    /// Their headers, definitions and endings, without events. A replay needs that.
    Outlines,
}

/// Gives worker 0 each worker's value, in order, and the others nothing.
pub fn collect<T: Serialize + DeserializeOwned>(exchange: &mut dyn Exchange, value: T) -> Result<Vec<T>> {
    let mut value = Some(value);
    let parcels = (0..exchange.workers()).map(|_| value.take()).collect();
    Ok(exchange.deal(parcels)?.into_iter().flatten().collect())
}

/// This worker's result if all have succeeded, and otherwise the first error of any.
pub fn agree<T>(exchange: &mut dyn Exchange, result: Result<T>) -> Result<T> {
    let errors = exchange.allgather(result.as_ref().err().map(|error| format!("{error:#}")))?;
    errors.into_iter().flatten().next().map_or(result, |error| Err(anyhow!(error)))
}

/// Lets worker 0 `make` a value for each worker, and gives this one's.
fn hand_out<T>(exchange: &mut dyn Exchange, make: impl FnOnce() -> Result<Vec<T>>) -> Result<T>
where
    T: Default + Serialize + DeserializeOwned,
{
    let values = if exchange.worker() == 0 { make() } else { Ok(Vec::new()) };
    let mut values = agree(exchange, values)?;
    values.resize_with(exchange.workers(), T::default);
    Ok(exchange.deal(values)?.swap_remove(0))
}

/// Shares the files out by the ranks in their names, so that who reads a header will read its events.
fn by_name(files: Vec<PathBuf>, workers: usize) -> Vec<Vec<PathBuf>> {
    let rank =
        |path: &PathBuf| file::parse_name(path).map_or(0, |(_, rank)| rank.0.min(trace_format::MAX_RANKS));
    let (size, mut shares) = (files.iter().map(rank).max().unwrap_or(0) + 1, vec![Vec::new(); workers]);
    files.into_iter().for_each(|path| shares[owner(WorldRank(rank(&path)), size, workers)].push(path));
    shares
}

fn by_rank(mut chosen: Chosen, workers: usize) -> Vec<Chosen> {
    let (files, size) = (std::mem::take(&mut chosen.files), chosen.runs[chosen.index].ranks);
    // Worker 0 gives the warnings.
    let unreadable = std::mem::take(&mut chosen.unreadable);
    let mut shares = vec![chosen; workers];
    shares[0].unreadable = unreadable;
    files.into_iter().for_each(|file| shares[owner(file.0, size, workers)].files.push(file));
    shares
}

impl Run {
    /// As [`Run::open`], for one of several workers.
    pub fn open_shared(
        folder: &Path,
        choice: &Choice,
        exchange: &mut dyn Exchange,
        others: OtherRanks,
    ) -> Result<Self> {
        let workers = exchange.workers();
        let files = hand_out(exchange, || Ok(by_name(folder::files(folder)?, workers)))?;
        let mut claims = collect(exchange, claims(&files))?.concat();
        claims.order_by_cached_key(|claim| {
            claim.as_ref().map_or_else(|file| &file.0, |claim| &claim.path).clone()
        });
        let mut chosen =
            hand_out(exchange, || Ok(by_rank(Catalogue::new(claims)?.choose(choice)?, workers)))?;

        let mut failed = Vec::new();
        let mut traces = open_files(&chosen.files, &mut failed);
        let (mut clocks, mut opened) = (Clocks::default(), 0);
        for (theirs, count, failed) in exchange.allgather((Clocks::of(&traces), traces.len(), failed))? {
            clocks.merge(theirs);
            opened += count;
            chosen.unreadable.extend(failed);
        }
        if let (0, Some((path, why))) = (opened, chosen.unreadable.last()) {
            bail!("{} {why}", path.display());
        }
        if others == OtherRanks::Outlines {
            traces = with_outlines(traces, exchange)?;
        }
        let mut run = Self::assemble(folder, chosen, traces, &clocks);
        if others == OtherRanks::Nothing {
            // Only some members of a communicator may have named it.
            let comms = run.comms.iter().map(|(_, comm)| comm).filter(|comm| !comm.label.starts_with("self"));
            let named = comms
                .filter(|comm| comm.name != comm.label)
                .map(|comm| (comm.label.clone(), comm.name.clone()));
            let names = exchange.allgather(Vec::from_iter(named))?.concat();
            run.comms.rename(names);
            // All workers must take the same functions for wrappers.
            run.other_stacks = exchange.allgather(run.stacks())?;
            run.other_stacks.remove(exchange.worker());
        }
        Ok(run)
    }

    /// Opens the files of the ranks that are other workers', so that this one can read them too.
    pub fn open_outlines(&mut self, exchange: &dyn Exchange) -> Result<()> {
        let (own, pool) = (exchange.share(self.size), Pool::default());
        self.ranks.par_iter_mut().filter(|rank| !own.contains(&rank.id().0)).try_for_each(|rank| {
            let path = &rank.trace.path;
            rank.trace = RankTrace::open(path).map_err(|error| anyhow!("{} {error}", path.display()))?;
            pool.share(&mut rank.trace.definitions);
            Ok(())
        })
    }

    /// Tells all the workers of the damage that each has met so far in reading its ranks.
    pub fn share_damage(&self, exchange: &mut dyn Exchange) -> Result<()> {
        let mut met = Vec::new();
        for place in self.places(exchange.share(self.size)) {
            let damage = self.ranks[place].damage.lock().expect("no reader panics");
            met.extend(damage.iter().map(|problem| (place, problem.clone())));
        }
        for (place, problem) in exchange.allgather(met)?.into_iter().flatten() {
            self.ranks[place].note(problem);
        }
        Ok(())
    }

    /// As [`Run::warnings`], for all the workers' ranks. Only worker 0 gets them.
    pub fn shared_warnings(&self, exchange: &mut dyn Exchange) -> Result<Vec<String>> {
        let trouble = self.trouble(exchange.share(self.size));
        let shares = collect(exchange, trouble)?;
        Ok(if shares.is_empty() { Vec::new() } else { self.describe(shares) })
    }
}

/// This worker's traces among the outlines of all the others.
fn with_outlines(mut own: Vec<RankTrace>, exchange: &mut dyn Exchange) -> Result<Vec<RankTrace>> {
    let config = bincode::config::standard();
    let (outlines, pool) = (bincode::serde::encode_to_vec(&own, config)?, Pool::default());
    let mut traces = Vec::new();
    for (worker, parcel) in exchange.swap(vec![outlines; exchange.workers()])?.into_iter().enumerate() {
        let mut theirs: Vec<RankTrace> = match worker == exchange.worker() {
            true => std::mem::take(&mut own),
            false => bincode::serde::decode_from_slice(&parcel, config)?.0,
        };
        theirs.iter_mut().for_each(|trace| pool.share(&mut trace.definitions));
        traces.extend(theirs);
    }
    Ok(traces)
}

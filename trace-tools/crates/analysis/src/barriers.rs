//! The barriers that order nothing which the trace can see. Messages and collectives order themselves, so a
//! barrier can matter to MPI only among one-sided accesses, file accesses, wildcards and ready sends.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::*;
use trace_load::symbols::Location;
use trace_load::{Rank, Run};

/// The sites of `MPI_Barrier` that could go.
pub struct Needless {
    sites: FxHashSet<(WorldRank, SiteId)>,
    /// The same, as places in the source.
    pub locations: Vec<Arc<Location>>,
}

/// Whether a barrier before or after this call can change what it does.
fn is_sensitive(event: &Event<'_>) -> bool {
    matches!(event.shape.function.family(), Family::File | Family::OneSided)
        || event.shape.actions.iter().any(|action| match action {
            Action::Receive(Transfer { message, .. }) | Action::Probe(message) => message.peer == Peer::Any,
            Action::Send(send) => send.mode == Mode::Ready,
            Action::Request(request) => request.verb == Verb::Cancelling,
            _ => false,
        })
}

/// Each of a rank's barrier sites, and whether something depends on it.
fn sites_of(rank: &Rank) -> FxHashMap<SiteId, bool> {
    let (mut sites, mut wildcards) = (FxHashMap::<SiteId, bool>::default(), FxHashSet::default());
    // The last barrier on each communicator, until something sensitive follows it.
    let (mut unfollowed, mut guarded) = (FxHashMap::<CommId, SiteId>::default(), FxHashSet::default());
    let (mut ever_sensitive, mut shares_memory) = (false, false);
    rank.for_each_event(|event| {
        // Loads and stores in a shared window are not in the trace.
        shares_memory |= event.shape.function.base() == Function::Win_allocate_shared;
        if is_sensitive(event) || !wildcards.is_empty() {
            sites.extend(unfollowed.drain().map(|(_, site)| (site, true)));
            guarded.clear();
            ever_sensitive = true;
        }
        for (action, started) in event.actions() {
            match action {
                Action::Receive(receive) if receive.message.peer == Peer::Any => wildcards.extend(started),
                Action::Request(news) if news.verb.ends() && !wildcards.is_empty() => {
                    event.request(news.request).inspect(|id| _ = wildcards.remove(id));
                }
                Action::Collective(entered) if event.shape.function == Function::Barrier => {
                    let follows_sensitive = guarded.insert(entered.comm) && ever_sensitive;
                    *sites.entry(event.shape.site).or_default() |= follows_sensitive || shares_memory;
                    unfollowed.insert(entered.comm, event.shape.site);
                }
                _ => {}
            }
        }
    });
    sites
}

impl Needless {
    /// A site stays if, on any rank, a wildcard, a ready send, a file or a window is used between it
    /// and the barrier before or after. A trace that lacks any call proves nothing.
    pub fn of(run: &Run) -> Self {
        let found: Vec<_> = run.ranks.par_iter().map(sites_of).collect();
        let is_whole = |rank: &Rank| rank.is_complete() && !rank.is_partial();
        let has_all =
            run.ranks.len() == run.size as usize && run.has_all_events() && run.ranks.iter().all(is_whole);
        let mut places = BTreeMap::<Arc<Location>, (bool, Vec<(WorldRank, SiteId)>)>::new();
        for (rank, sites) in run.ranks.iter().zip(found) {
            for (site, needed) in sites {
                let place = places.entry(run.location(rank, site)).or_default();
                place.0 |= needed || !has_all;
                place.1.push((rank.id(), site));
            }
        }
        places.retain(|_, (needed, _)| !*needed);
        let sites = places.values().flat_map(|(_, sites)| sites).copied().collect();
        Self { sites, locations: places.into_keys().collect() }
    }

    /// Whether the barrier at one of a rank's sites could go.
    pub fn contains(&self, rank: WorldRank, site: SiteId) -> bool {
        self.sites.contains(&(rank, site))
    }
}

//! The barriers that order nothing which the trace can see. Messages and collectives order themselves, so a
//! barrier can matter to MPI only among one-sided accesses, file accesses, wildcards and ready sends.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_base::order::Order;
use trace_format::*;
use trace_load::symbols::Location;
use trace_load::{GlobalComm, Rank, Run};

/// The lines from which the ranks enter the same barriers. To remove only some of them would hang the program.
pub type Meeting = BTreeSet<Arc<Location>>;

type RankSite = (WorldRank, SiteId);

/// The sites of `MPI_Barrier` that could go.
#[derive(Default)]
pub struct Needless {
    sites: FxHashSet<RankSite>,
    /// Their lines.
    pub meetings: Vec<Meeting>,
}

/// The barriers of some ranks.
#[derive(Default)]
struct Barriers {
    /// Each site, and whether something depends on it.
    sites: FxHashMap<RankSite, bool>,
    /// The sites from which one member enters each communicator's barriers, in order.
    orders: FxHashMap<GlobalComm, (WorldRank, Vec<SiteId>)>,
    met: FxHashSet<[RankSite; 2]>,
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

fn barriers_of(rank: &Rank) -> Barriers {
    let mut orders = FxHashMap::<_, (WorldRank, Vec<SiteId>)>::default();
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
                    if let Some(comm) = rank.comm(entered.comm) {
                        orders
                            .entry(comm)
                            .or_insert_with(|| (rank.id(), Vec::new()))
                            .1
                            .push(event.shape.site);
                    }
                }
                _ => {}
            }
        }
    });
    let sites = sites.into_iter().map(|(site, needed)| ((rank.id(), site), needed)).collect();
    Barriers { sites, orders, ..Barriers::default() }
}

impl Barriers {
    /// Takes in those of other ranks. The n-th barriers on a communicator meet.
    fn merge(mut self, other: Self) -> Self {
        self.sites.extend(other.sites);
        self.met.extend(other.met);
        for (comm, (rank, order)) in other.orders {
            match self.orders.get(&comm) {
                Some((known, own)) => {
                    self.met.extend(own.iter().zip(order).map(|(&own, site)| [(*known, own), (rank, site)]))
                }
                None => _ = self.orders.insert(comm, (rank, order)),
            }
        }
        self
    }
}

impl Needless {
    /// A line stays if, on any rank, a wildcard, a ready send, a file or a window is used between it and the
    /// barrier before or after. So do all the lines that it meets.
    pub fn of(run: &Run) -> Self {
        if !Self::can_be_proved(run) {
            return Self::default();
        }
        let Barriers { sites, met, .. } =
            run.ranks.par_iter().map(barriers_of).reduce(Barriers::default, Barriers::merge);
        let line = |(rank, site): RankSite| run.location(run.rank(rank).expect("a rank of this run"), site);
        let lines: Meeting = sites.keys().copied().map(line).collect();
        let mut meetings = Vec::from_iter(lines.into_iter().map(|line| Meeting::from([line])));
        for pair in BTreeSet::from_iter(met.into_iter().map(|pair| pair.map(line))) {
            let joined =
                meetings.extract_if(.., |it| pair.iter().any(|line| it.contains(line))).flatten().collect();
            meetings.push(joined);
        }
        let needed: Meeting =
            sites.iter().filter(|(_, needed)| **needed).map(|(&site, _)| line(site)).collect();
        meetings.retain(|meeting| meeting.is_disjoint(&needed));
        meetings.order();
        let goes = |&site: &RankSite| meetings.iter().any(|meeting| meeting.contains(&line(site)));
        Self { sites: sites.into_keys().filter(goes).collect(), meetings }
    }

    /// A trace that lacks any call proves nothing, nor does an imported one, which does not show wildcards.
    pub fn can_be_proved(run: &Run) -> bool {
        let is_whole = |rank: &Rank| rank.is_complete() && !rank.is_partial() && !rank.is_imported();
        run.ranks.len() == run.size as usize && run.has_all_events() && run.ranks.iter().all(is_whole)
    }

    /// Whether the barrier at one of a rank's sites could go.
    pub fn contains(&self, rank: WorldRank, site: SiteId) -> bool {
        self.sites.contains(&(rank, site))
    }

    /// The same sites, as places in the source.
    pub fn lines(&self) -> Meeting {
        self.meetings.iter().flatten().cloned().collect()
    }
}

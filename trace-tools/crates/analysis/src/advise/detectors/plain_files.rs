//! Access to files that does not go through MPI: by all ranks to one input, in small pieces, or by one rank alone.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use trace_base::units;
use trace_format::sums::totals::Totals;
use trace_format::{Bytes, Direction, Nanos, WorldRank};
use trace_load::Rank;

use super::file_access::NANOSECONDS_PER_BYTE;
use crate::advise::detector::{Detector, Evidence};
use crate::advise::item::{Candidate, Item, Place};
use crate::mend::Mend;
use crate::waits::{CallSite, within_kept_events};
use crate::{profile, totals};

/// Below a page, the cost of an access is that of its call and not of its bytes.
const SMALL: Bytes = Bytes(4096);
const LEAST_CALLS: u64 = 100;

/// The accesses of one kind on the rank that loses most by them.
#[derive(Clone, Debug, PartialEq)]
pub struct PlainFileAccess {
    /// What is wrong with them.
    pub pattern: AccessPattern,
    /// The file that has most of their time.
    pub file: String,
    /// How many files they go to.
    pub files: u64,
    /// How many there are, with those that open, flush and close.
    pub calls: u64,
    /// What they move.
    pub bytes: Bytes,
    /// The time that they take.
    pub time: Nanos,
}

/// A slow way to use files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessPattern {
    /// So many ranks each read the same file.
    SharedInput(u64),
    /// The data moves this way, in small pieces.
    SmallPieces(Direction),
    /// One rank moves it this way while the others wait.
    OneRank(Direction),
}

/// One rank's use of one file.
struct FileUse<'a> {
    rank: WorldRank,
    file: &'a str,
    /// The time of each function at each site.
    sites: BTreeMap<CallSite, Nanos>,
    calls: u64,
    /// The calls that read or write.
    transfers: u64,
    read: Bytes,
    written: Bytes,
}

impl<'a> FileUse<'a> {
    /// A rank's uses, as far as they take time from its computation.
    fn all(rank: &'a Rank, totals: &Totals) -> Vec<Self> {
        let mut uses = BTreeMap::new();
        for (call, sums) in profile::sums_of_plain_files(rank, totals) {
            let Some(file) = rank.data_file(call.site) else { continue };
            // Bytes have keys of their own, without time.
            let own = totals.calls.get(&call).copied().unwrap_or_default();
            let (sites, calls, transfers, read, written) = Default::default();
            let used = uses.entry(file).or_insert(Self {
                rank: rank.id(),
                file,
                sites,
                calls,
                transfers,
                read,
                written,
            });
            *used.sites.entry((call.function, call.site)).or_default() +=
                rank.timebase.duration(own.time - own.nested);
            used.calls = used.calls.saturating_add(sums.calls);
            used.transfers =
                used.transfers.saturating_add(call.function.plain_direction().map_or(0, |_| sums.calls));
            used.read += sums.bytes_read;
            used.written += sums.bytes_written;
        }
        uses.into_values().collect()
    }

    fn time(&self) -> Nanos {
        self.sites.values().copied().sum()
    }

    fn bytes(&self) -> Bytes {
        self.read + self.written
    }

    fn direction(&self) -> Direction {
        if self.read > self.written { Direction::In } else { Direction::Out }
    }

    /// The share of its time that it would take in pieces that are not small, and no faster than a stream.
    fn share_if_joined(&self) -> f64 {
        let fullness = self.bytes().0 as f64 / self.transfers.max(1) as f64 / SMALL.0 as f64;
        fullness.max(units::share((self.bytes() * NANOSECONDS_PER_BYTE).0, self.time().0))
    }
}

/// Some uses with one pattern, each with the share of its time that a mend would leave.
type Mendable<'a> = Vec<(&'a FileUse<'a>, f64)>;

/// The files that at least half of the ranks read, and that none writes. Each rank could read its share alone.
fn shared_inputs<'a>(uses: &'a [FileUse<'a>], ranks: usize) -> Mendable<'a> {
    let mut by_file = BTreeMap::<&str, Vec<&FileUse<'_>>>::new();
    uses.iter()
        .filter(|used| used.bytes() > Bytes(0))
        .for_each(|used| by_file.entry(used.file).or_default().push(used));
    let is_shared = |users: &Vec<&FileUse<'_>>| {
        users.len() >= ranks.div_ceil(2).max(2) && users.iter().all(|used| used.written == Bytes(0))
    };
    let with_share = |users: Vec<&'a FileUse<'a>>| {
        let share = 1.0 / users.len() as f64;
        users.into_iter().map(move |used| (used, share))
    };
    by_file.into_values().filter(is_shared).flat_map(with_share).collect()
}

fn small_pieces<'a>(uses: &'a [FileUse<'a>]) -> Mendable<'a> {
    let of_rank = |uses: &'a [FileUse<'a>]| {
        let small =
            Vec::from_iter(uses.iter().map(|used| (used, used.share_if_joined())).filter(|it| it.1 < 1.0));
        let calls = small.iter().fold(0, |sum: u64, (used, _)| sum.saturating_add(used.calls));
        if calls >= LEAST_CALLS { small } else { Vec::new() }
    };
    uses.chunk_by(|a, b| a.rank == b.rank).flat_map(of_rank).collect()
}

/// The uses of a rank that has three quarters of all the time. The ranks could share that equally.
fn one_rank<'a>(uses: &'a [FileUse<'a>], ranks: usize) -> Mendable<'a> {
    let time = |uses: &[FileUse<'_>]| uses.iter().map(FileUse::time).sum::<Nanos>();
    let whole = time(uses);
    let alone = uses.chunk_by(|a, b| a.rank == b.rank).find(|own| ranks > 1 && time(own) * 4 >= whole * 3);
    alone.into_iter().flatten().map(|used| (used, 1.0 / ranks as f64)).collect()
}

/// The item for the rank with most at stake. `pattern` is given that rank's longest use.
fn candidate(
    evidence: &Evidence<'_>,
    mendable: Mendable<'_>,
    pattern: impl FnOnce(&FileUse<'_>, f64) -> AccessPattern,
) -> Option<Candidate<PlainFileAccess>> {
    let mut by_rank = BTreeMap::<WorldRank, Mendable<'_>>::new();
    let shown = mendable.iter().filter(|(used, _)| evidence.filter.keeps_rank(used.rank));
    shown.for_each(|&(used, kept)| by_rank.entry(used.rank).or_default().push((used, kept)));
    let stake = |own: &Mendable<'_>| {
        Nanos(own.iter().map(|(used, kept)| used.time().0 as f64 * (1.0 - kept)).sum::<f64>().round() as u64)
    };
    let (rank, own) = by_rank.into_iter().min_by_key(|(_, own)| Reverse(stake(own)))?;
    let &(longest, kept) = own.iter().max_by_key(|(used, _)| used.time())?;
    let (&(function, site), _) = longest.sites.iter().max_by_key(|(_, time)| **time)?;
    let problem = PlainFileAccess {
        pattern: pattern(longest, kept),
        file: longest.file.into(),
        files: own.len() as u64,
        calls: own.iter().fold(0, |sum: u64, (used, _)| sum.saturating_add(used.calls)),
        bytes: own.iter().map(|(used, _)| used.bytes()).sum(),
        time: own.iter().map(|(used, _)| used.time()).sum(),
    };
    let place = Place::Call(evidence.run.call(evidence.run.rank(rank)?, function, site));
    let kept_shares = mendable
        .iter()
        .flat_map(|&(used, kept)| used.sites.keys().map(move |&site| ((used.rank, site), kept)));
    Some(Item { problem, rank, place, saves_ns: stake(&own) }.mended_by(Mend::Shorten(kept_shares.collect())))
}

#[derive(Default)]
pub(super) struct Finder;

impl Detector for Finder {
    type Problem = PlainFileAccess;

    fn judge(
        evidence: &Evidence<'_>,
        _: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let run = evidence.run;
        let calls = trace_load::Filter { ranks: None, ..within_kept_events(run, evidence.filter) };
        let with_files = run.ranks.par_iter().filter(|rank| rank.has_data_files());
        let uses: Vec<_> =
            with_files.flat_map_iter(|rank| FileUse::all(rank, &totals::of(run, rank, &calls))).collect();
        let ranks = run.ranks.len();
        let readers = |_: &FileUse<'_>, kept: f64| AccessPattern::SharedInput(kept.recip().round() as u64);
        let found = [
            candidate(evidence, shared_inputs(&uses, ranks), readers),
            candidate(evidence, small_pieces(&uses), |used, _| AccessPattern::SmallPieces(used.direction())),
            candidate(evidence, one_rank(&uses, ranks), |used, _| AccessPattern::OneRank(used.direction())),
        ];
        found.into_iter().flatten()
    }
}

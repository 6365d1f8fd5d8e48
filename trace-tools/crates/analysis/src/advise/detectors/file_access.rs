//! File access in small pieces, or by many ranks each on its own.

use trace_base::units::{self, RankSet};
use trace_format::{Action, Bytes, Members, Nanos, Operation, Request, Verb};
use trace_load::Rank;

use crate::advise::detector::{Detector, Evidence, Seen};
use crate::advise::hotspots::{Hotspot, Measure, Sites};
use crate::advise::item::Candidate;

/// Below this, a file system's cost is per call and not per byte.
const SMALL: Bytes = Bytes(64 << 10);
/// Below the stripe of a parallel file system, ranks that share a file contend for its locks.
const STRIPE: Bytes = Bytes(1 << 20);
const LEAST_CALLS: u64 = 16;
/// The most that joining the ranks' pieces saves. MPI still handles each piece: with ROMIO and with Open MPI's
/// `vulcan`, collective writes take from a fifth to nearly half of the time of independent ones.
const MOST_BY_JOINING: f64 = 2.0 / 3.0;
/// What is left once the pieces are joined: a process gathers each byte and then writes it, both at about 1 GB/s.
pub(super) const NANOSECONDS_PER_BYTE: u64 = 2;

/// The slow file accesses at one site.
#[derive(Clone, Debug, PartialEq)]
pub struct FileAccess {
    /// If the pieces are not small: the ranks that each access a shared file on their own.
    pub sharing: Option<RankSet>,
    /// Whether some are independent accesses to a file that several ranks have open.
    pub is_independent: bool,
    /// How many there are.
    pub calls: u64,
    /// Their mean size.
    pub mean_size: Bytes,
    /// The time that they take.
    pub time: Nanos,
}

/// Sites with small accesses, and those with larger, independent ones. `marked` counts the
/// independent accesses to a file that several ranks have open.
#[derive(Default)]
pub(super) struct Finder {
    small: Sites,
    larger: Sites,
}

impl Finder {
    fn sites_for(&mut self, bytes: Bytes) -> &mut Sites {
        if bytes < SMALL { &mut self.small } else { &mut self.larger }
    }
}

impl Detector for Finder {
    type Problem = FileAccess;

    fn see(&mut self, call: &Seen<'_>) {
        let (actions, mut collective) = (call.event.shape.actions, false);
        for action in actions {
            match *action {
                Action::Collective(_) => collective = true,
                Action::Io { file, bytes, .. } => {
                    let alone = !collective && call.rank.peers(file).map_or(0, Members::len) > 1;
                    if bytes < SMALL || alone && bytes < STRIPE {
                        let measure = self.sites_for(bytes).entry(call.call).or_default();
                        measure.add(bytes, call.busy);
                        measure.marked += u64::from(alone);
                    }
                }
                Action::Request(Request {
                    verb: Verb::Completed,
                    operation: Operation::Read | Operation::Write,
                    function,
                    site,
                    message,
                    ..
                }) => {
                    let time = Nanos(call.busy.0 / actions.len() as u64);
                    self.sites_for(message.bytes)
                        .entry((function, site))
                        .and_modify(|measure| measure.time += time);
                }
                _ => {}
            }
        }
    }

    fn judge(
        evidence: &Evidence<'_>,
        ranks: &[(&Rank, &Self)],
    ) -> impl IntoIterator<Item = Candidate<Self::Problem>> {
        let beyond_streaming = |&Measure { calls, bytes, time, .. }: &Measure| match calls {
            ..LEAST_CALLS => 0.0,
            _ => 1.0 - units::share((bytes * NANOSECONDS_PER_BYTE).0, time.0).min(1.0),
        };
        let item = |sites: fn(&Self) -> &Sites, sharing: Option<RankSet>| {
            let most = if sharing.is_some() { MOST_BY_JOINING } else { 1.0 };
            let worst = Hotspot::of(evidence, ranks, sites, |measure| beyond_streaming(measure).min(most))?;
            let (Measure { calls, marked, time, .. }, mean_size) = (worst.measure, worst.measure.mean_size());
            Some(worst.candidate(FileAccess { sharing, is_independent: marked > 0, calls, mean_size, time }))
        };
        let sharing = RankSet::from_iter(
            ranks.iter().filter(|(_, own)| !own.larger.is_empty()).map(|(rank, _)| rank.id()),
        );
        let uncoordinated = if sharing.len() > 1 { item(|own| &own.larger, Some(sharing)) } else { None };
        item(|own| &own.small, None).into_iter().chain(uncoordinated)
    }
}

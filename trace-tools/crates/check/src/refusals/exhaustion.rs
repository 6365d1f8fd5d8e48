//! A call that failed to make a handle, on a rank that holds a great many of its sort.

use rustc_hash::{FxHashMap, FxHashSet};
use trace_base::order::Order;
use trace_format::*;
use trace_load::{Item, Rank};

use super::ending::{fatal_calls, has_ended_itself};
use super::{AFTERMATH, has_other_cause};
use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::{Fault, Hoard, Kind, hang};

/// What an MPI has a limited supply of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Supply {
    /// Each communicator, window and file takes one.
    Contexts,
    Requests,
    Of(HandleKind),
}

impl Supply {
    fn needed_by(function: Function) -> Option<Self> {
        use Function as F;
        Some(match (function.base(), function.family()) {
            (F::Comm_free | F::Comm_disconnect | F::Type_free | F::Type_commit | F::Group_free, _) => {
                return None;
            }
            (
                F::Win_create
                | F::Win_allocate
                | F::Win_allocate_shared
                | F::Win_create_dynamic
                | F::File_open,
                _,
            )
            | (_, Family::Communicator) => Self::Contexts,
            (_, Family::Datatype) => Self::Of(HandleKind::Datatype),
            (F::Op_create, _) => Self::Of(HandleKind::Op),
            (F::Comm_create_keyval | F::Win_create_keyval | F::Type_create_keyval, _) => {
                Self::Of(HandleKind::Keyval)
            }
            (F::Info_create | F::Info_dup, _) => Self::Of(HandleKind::Info),
            (_, Family::Handle) => Self::Of(HandleKind::Group),
            (_, Family::PointToPoint | Family::Collective | Family::OneSided | Family::Request) => {
                Self::Requests
            }
            _ => return None,
        })
    }

    fn taken_by(kind: HandleKind) -> Self {
        match kind {
            HandleKind::Communicator | HandleKind::Window | HandleKind::File => Self::Contexts,
            HandleKind::PersistentRequest => Self::Requests,
            _ => Self::Of(kind),
        }
    }

    /// No MPI runs out with fewer than this. MPICH has about 2,000 contexts and 260,000 requests, and a process
    /// may have no more than 1,000 open files.
    fn least(self) -> u64 {
        if self == Self::Contexts { 500 } else { 50_000 }
    }
}

/// What one site has made, and the rank still holds. A request that is not persistent has no kind.
struct Held {
    kind: Option<HandleKind>,
    maker: CallRef,
    count: u64,
}

/// What a rank holds of a supply when it makes the `failed` call.
fn holdings(rank: &Rank, supply: Supply, failed: &CallRef) -> Vec<Held> {
    let (mut by_site, mut stream) = (FxHashMap::<_, Held>::default(), rank.stream());
    while let Some(item) = stream.next() {
        let Item::Event(event) = item else { continue };
        for action in event.shape.actions.iter().filter(|_| event.start <= failed.start) {
            match *action {
                Action::Make { kind, .. } if Supply::taken_by(kind) == supply => {
                    let first =
                        || Held { kind: Some(kind), maker: CallRef::of(rank, &event, None), count: 0 };
                    by_site.entry((Some(kind), event.shape.site)).or_insert_with(first).count += 1;
                }
                Action::Free { kind, made_at, .. } => {
                    by_site
                        .entry((Some(kind), made_at))
                        .and_modify(|held| held.count = held.count.saturating_sub(1));
                }
                _ => {}
            }
        }
    }
    for (maker, count) in if supply == Supply::Requests { hang::unended_requests(rank) } else { Vec::new() } {
        by_site.entry((None, maker.site)).or_insert(Held { kind: None, maker, count: 0 }).count += count;
    }
    by_site.into_values().collect()
}

/// Whether so many handles are about a power of two, as the limits of MPIs are.
fn is_at_a_limit(count: u64) -> bool {
    /// MPI keeps a few for itself, or has a few besides.
    const SLACK: u64 = 16;
    count
        .saturating_sub(SLACK)
        .checked_next_power_of_two()
        .is_some_and(|limit| limit.abs_diff(count) <= SLACK)
}

pub(super) fn report(found: &mut Collector<'_>) {
    let run = found.run;
    let mut failures: Vec<_> = run
        .ranks
        .iter()
        .filter_map(|rank| Some(CallRef::of(rank, &fatal_calls(rank).last()?, None)))
        .collect();
    failures.retain(|call| Supply::needed_by(call.function).is_some() && !has_other_cause(found, call));
    let killed =
        FxHashSet::from_iter(failures.iter().filter(|it| !has_ended_itself(it.owner(run))).map(|it| it.rank));
    for kind in [Kind::ReturnedError, Kind::FailedCall] {
        let returned =
            found.of_kind(kind).filter(|case| case.story.fault == Fault::Returned(ErrorClass::Other));
        failures.extend(returned.filter_map(|case| case.story.calls.first().copied()));
    }
    failures.order_by_key(|call| call.start);
    // Each rank's events are read once at most.
    let mut read = FxHashSet::default();
    for failed in failures {
        let Some(supply) = Supply::needed_by(failed.function).filter(|_| read.insert(failed.rank)) else {
            continue;
        };
        let held = holdings(failed.owner(run), supply, &failed);
        let in_all = held.iter().map(|held| held.count).sum();
        let most = held.into_iter().max_by_key(|held| (held.count, held.maker.site));
        // A rank that was killed may only have met its time limit in this call.
        let has_run_out =
            in_all >= supply.least() && (!killed.contains(&failed.rank) || is_at_a_limit(in_all));
        if let Some(Held { kind, maker, count }) = most.filter(|_| has_run_out) {
            found.withdraw(&AFTERMATH, &failed);
            found.withdraw(&[Kind::ReturnedError], &failed);
            let story = Story::new(Fault::Exhausted(Hoard { kind, count, in_all }), [maker, failed]);
            found.add(Kind::HandlesExhausted, (&[maker], &[failed]), 1, |_| story);
        }
    }
}

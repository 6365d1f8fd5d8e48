//! Where several checks have seen one cause, only the finding of the most specific kind stays.

use rustc_hash::FxHashSet;
use trace_format::{Family, Function};

use crate::collector::{Case, Collector, Place};
use crate::{Disagreement, Fault, Kind};

/// A finding of the first kind gives way to one of the second that has the same causes.
const WEAKER: [(Kind, Kind); 5] = [
    (Kind::AnswerOverlap, Kind::BufferOverlap),
    (Kind::PossibleRmaRace, Kind::RmaRace),
    (Kind::WildcardRace, Kind::RoundRace),
    (Kind::WildcardRace, Kind::PossibleRoundRace),
    (Kind::PossibleRoundRace, Kind::RoundRace),
];

pub(crate) fn apply(found: &mut Collector<'_>) {
    for (weaker, stronger) in WEAKER {
        let causes = Vec::from_iter(found.cases.keys().filter(|(kind, _)| *kind == stronger).cloned());
        causes.into_iter().for_each(|(_, causes)| _ = found.cases.remove(&(weaker, causes)));
    }
    rename_uneven_fences(found);
    drop_consequences(found);
}

/// A fence that some members lack is a fault of the window's epochs, and one that may be reported already.
fn rename_uneven_fences(found: &mut Collector<'_>) {
    let run = found.run;
    let window = |case: &Case| case.story.calls.iter().find_map(|call| call.comm(run));
    let reported = FxHashSet::from_iter(found.of_kind(Kind::RmaEpoch).map(|case| window(case)));
    let is_uneven_fence = |(kind, _): &(Kind, _), case: &mut Case| {
        *kind == Kind::CollectiveMismatch
            && matches!(
                case.story.fault,
                Fault::Disagreement(Disagreement::Function) | Fault::Drift(_) | Fault::Absent(_)
            )
            && case.story.calls.iter().any(|call| call.function == Function::Win_fence)
    };
    for ((_, causes), case) in Vec::from_iter(found.cases.extract_if(.., is_uneven_fence)) {
        if !reported.contains(&window(&case)) {
            found.cases.insert((Kind::RmaEpoch, causes), case);
        }
    }
}

/// Drops the failures that follow from a one-sided fault, from threads or from overlapping buffers.
fn drop_consequences(found: &mut Collector<'_>) {
    let places_of = |is_cause: fn(Kind) -> bool| -> FxHashSet<Place> {
        found
            .cases
            .iter()
            .filter(|((kind, _), _)| is_cause(*kind))
            .flat_map(|(_, case)| case.places())
            .collect()
    };
    let threaded = places_of(|kind| kind == Kind::ThreadLevel);
    let overlapping = places_of(|kind| kind == Kind::BufferOverlap);
    // MPI may notice a wrong access only in a later call on the window, and on any rank.
    let has_wrong_access = found.cases.iter().any(|((kind, _), case)| {
        let is_race = matches!(kind, Kind::RmaRace | Kind::PossibleRmaRace);
        *kind == Kind::RmaEpoch || matches!(case.story.fault, Fault::OneSided(_)) && !is_race
    });
    found.cases.retain(|(kind, _), case| {
        let is_at = |places: &FxHashSet<Place>| case.places().any(|place| places.contains(&place));
        let is_one_sided = case.story.calls.iter().any(|call| call.function.family() == Family::OneSided);
        match kind {
            Kind::CollectiveMismatch => !is_at(&threaded),
            // A wrong argument follows from nothing.
            Kind::FailedCall if matches!(case.story.fault, Fault::WrongCall(_)) => true,
            Kind::FailedCall | Kind::Crash => {
                !(is_at(&threaded) || is_at(&overlapping) || has_wrong_access && is_one_sided)
            }
            _ => true,
        }
    });
}

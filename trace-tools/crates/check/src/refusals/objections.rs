//! Turns the tracer's objections to calls into findings, by what became of each call.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use trace_base::order::Order;
use trace_format::*;
use trace_load::Rank;

use super::ending::{fatal_calls, has_ended_itself, has_faulted, may_have_failed};
use super::{AFTERMATH, MISMATCHES, has_other_cause};
use crate::call_ref::CallRef;
use crate::collector::{Collector, Story};
use crate::{Fate, Fault, Kind, WrongCall};

/// The tracer takes less than this from an objection to the start of its call.
const SAME_CALL: Nanos = Nanos(50_000_000);

/// One rank's objection.
struct Occurrence<'a> {
    call: CallRef,
    breach: &'a Breach,
    fate: Fate,
}

impl<'a> Occurrence<'a> {
    fn of(rank: &Rank, objection: &'a Objection) -> Self {
        let &Objection { function, site, thread, ref breach, .. } = objection;
        let at = rank.timebase.time(objection.at);
        // An objection is noted only once. A doubtful one is void if MPI has accepted a call since.
        let is_meant = |open: &Event<'_>| {
            (open.shape.function, open.shape.site) == (function, site)
                && (breach.gravity == Gravity::Invalid || open.start - at < SAME_CALL)
        };
        let is_fatal = match function.family() {
            _ if breach.flaw.is_outside_mpi() => objection.answer == Answer::Awaited,
            _ if breach.flaw == Flaw::FrameGone => false,
            _ if is_of_variable_type(&breach.flaw) && breach.gravity < Gravity::Invalid => false,
            // No MPI notices, and the rank may as well have been killed for its partner's truncation.
            _ if misfits_memory(&breach.flaw) && !has_ended_itself(rank) => false,
            Family::Local => objection.answer == Answer::Awaited && may_have_failed(rank, at),
            _ => fatal_calls(rank).any(|open| is_meant(&open)),
        };
        let fate = match objection.answer {
            Answer::Refused => Fate::Returned,
            _ if is_fatal && has_faulted(rank) => Fate::Crashed,
            _ if is_fatal => Fate::Ended,
            _ => Fate::LetThrough,
        };
        Self {
            call: CallRef { rank: rank.id(), thread, function, site, start: at, end: at, action: None },
            breach,
            fate,
        }
    }

    /// The kind that its flaw has whatever MPI does, if there is one.
    fn own_kind(&self) -> Option<Kind> {
        let is_collective = self.call.function.family() == Family::Collective;
        let is_of_request = matches!(self.call.function.family(), Family::Completion | Family::Request);
        Some(match &self.breach.flaw {
            flaw if flaw.is_outside_mpi() => Kind::OutsideMpi,
            Flaw::RequestEnded | Flaw::RequestActive | Flaw::NotPersistent | Flaw::CollectiveRequest => {
                Kind::RequestMisuse
            }
            Flaw::Repeated if is_of_request => Kind::RequestMisuse,
            Flaw::OtherElements(..) => Kind::TypeMismatch,
            Flaw::OtherSize(..) if is_collective => Kind::CollectiveMismatch,
            Flaw::OtherSize(given, _, room) if given > room => Kind::Truncation,
            _ => return None,
        })
    }

    fn fault(&self, found: &Collector<'_>) -> Fault {
        let freed_at = match self.breach.flaw {
            Flaw::Freed(site) => found.run.location(self.call.owner(found.run), site).position(),
            _ => None,
        };
        Fault::WrongCall(Box::new(WrongCall { breach: self.breach.clone(), fate: self.fate, freed_at }))
    }
}

fn misfits_memory(flaw: &Flaw) -> bool {
    flaw.is_overrun() || is_of_variable_type(flaw)
}

fn is_of_variable_type(flaw: &Flaw) -> bool {
    matches!(flaw, Flaw::OtherVariableType { .. })
}

/// Objections that are not the tracer's own, each with its rank.
type Further<'a> = &'a [(&'a Rank, Objection)];

/// The occurrences that are `wanted`, by place and kind. In each group the rank that failed first comes first.
fn groups<'a, 'run: 'a>(
    further: Further<'a>,
    found: &mut Collector<'run>,
    wanted: impl Fn(Gravity) -> bool,
) -> Vec<Vec<Occurrence<'a>>> {
    let of_tracer = |rank: &'a Rank| rank.trace.definitions.objections.values().map(move |it| (rank, it));
    let all = found.run.ranks.iter().flat_map(of_tracer).chain(further.iter().map(|(rank, it)| (*rank, it)));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (rank, objection) in all.filter(|(_, it)| wanted(it.breach.gravity)) {
        let occurrence = Occurrence::of(rank, objection);
        groups.entry((found.place(&occurrence.call), occurrence.own_kind())).or_default().push(occurrence);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    for group in &mut groups {
        // A buffer that runs over its variable may run into the call's other buffer.
        if group.iter().any(|it| misfits_memory(&it.breach.flaw)) {
            group.retain(|it| !matches!(it.breach.flaw, Flaw::Aliases(_)));
        }
        group.order_by_key(|it| (it.fate == Fate::LetThrough, Reverse(it.breach.gravity), it.call.start));
    }
    groups
}

/// Reports the calls that are erroneous whatever MPI has done with them.
pub(super) fn report_certain(further: Further<'_>, found: &mut Collector<'_>) {
    for group in groups(further, found, |gravity| gravity == Gravity::Invalid) {
        let first = &group[0];
        let kind = if first.fate == Fate::LetThrough { Kind::InvalidArgument } else { Kind::FailedCall };
        let kind = first.own_kind().unwrap_or(kind);
        // A mismatch that the replay has found too is better told with the other rank's call.
        let is_mismatch = MISMATCHES.contains(&kind) || is_of_variable_type(&first.breach.flaw);
        if is_mismatch && found.involves(&MISMATCHES, &first.call) {
            continue;
        }
        if matches!(first.breach.flaw, Flaw::Aliases(_) | Flaw::OverlapsBlock(_))
            && found.involves(&[Kind::BufferOverlap], &first.call)
        {
            continue;
        }
        if first.fate != Fate::LetThrough && !misfits_memory(&first.breach.flaw) {
            found.withdraw(&MISMATCHES, &first.call);
            found.withdraw(&[Kind::RmaEpoch, Kind::RmaBounds], &first.call);
        }
        if first.breach.flaw == Flaw::RequestActive {
            // The start before it can never be completed.
            found.withdraw(&[Kind::RequestLeak], &first.call);
        }
        add(kind, &group, found);
    }
}

/// Reports the calls that only some MPIs refuse, and those that are wrong only if they failed.
pub(super) fn report_doubtful(further: Further<'_>, found: &mut Collector<'_>) {
    for mut group in groups(further, found, |gravity| gravity != Gravity::Invalid) {
        let has_failed = match group[0].fate {
            Fate::LetThrough => false,
            Fate::Returned => true,
            Fate::Ended | Fate::Crashed => !has_other_cause(found, &group[0].call),
        };
        if has_failed {
            group.retain(|it| it.fate != Fate::LetThrough);
            add(group[0].own_kind().unwrap_or(Kind::FailedCall), &group, found);
            continue;
        }
        group.retain(|it| it.breach.gravity == Gravity::Unportable);
        group.iter_mut().for_each(|it| it.fate = Fate::LetThrough);
        if group.first().is_some_and(|first| !found.involves(&MISMATCHES, &first.call)) {
            add(Kind::UnportableArgument, &group, found);
        }
    }
}

/// Makes one finding of a group, in the place of those that tell less about its calls.
fn add(kind: Kind, group: &[Occurrence<'_>], found: &mut Collector<'_>) {
    let (first, calls) = (&group[0], Vec::from_iter(group.iter().map(|it| it.call)));
    // The events have every failure, and an objection only the first.
    let failures = match first.fate {
        Fate::LetThrough => 0,
        Fate::Returned => found.withdraw(&[Kind::FailedCall, Kind::ReturnedError], &first.call),
        Fate::Ended | Fate::Crashed => {
            found.withdraw(&AFTERMATH, &first.call);
            0
        }
    };
    let story = Story::new(first.fault(found), [first.call]);
    found.add(kind, (&calls[..1], &calls[1..]), failures.max(calls.len() as u64), |_| story);
}

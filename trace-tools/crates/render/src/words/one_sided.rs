//! What `check` says about the faults of one-sided communication.

use trace_base::units;
use trace_check::{Call, Clash, Excuse, Limit, OneSided};
use trace_format::{Assertion, Direction};

use super::calls::{amount, phrase};
use super::faults::owned;

pub(super) fn message(fault: &OneSided, calls: &[Call]) -> String {
    let (first, second) = (owned(&calls[0]), || phrase(&calls[1]));
    match fault {
        OneSided::NoEpoch => {
            format!(
                "Rank {first} is in no epoch: no fence, lock or MPI_Win_start on this window comes before it."
            )
        }
        OneSided::OtherTarget => {
            format!(
                "Rank {first} is in no epoch with its target: {} has opened one with other ranks.",
                second()
            )
        }
        OneSided::NoLock => {
            format!("Rank {first} is allowed only while its target is locked, and it is not.")
        }
        OneSided::NotOpen => format!("Rank {first} ends an epoch that is not open."),
        OneSided::StillOpen => format!("Rank {first} comes while the epoch of {} is still open.", second()),
        OneSided::Unfenced => format!("Rank {first} comes before a fence has completed {}.", second()),
        OneSided::FalseAssertion(assertion) => {
            let when = if *assertion == Assertion::NoPrecede { "precedes" } else { "follows" };
            format!("Rank {first} asserts {}, but rank {} {when} it.", mode(*assertion), owned(&calls[1]))
        }
        OneSided::UnsharedAssertion(assertion) => {
            format!("Rank {first} asserts {}, and not all the calls that it matches do.", mode(*assertion))
        }
        OneSided::Refused => format!("MPI refused rank {first}, for the state or the size of its window."),
        OneSided::OutOfBounds { target, bytes: [from, to], limit } => match limit {
            Limit::Size(size, unit) => format!(
                "Rank {first} touches bytes {from} to {to} of rank {target}'s window, which has {} and a \
                 displacement unit of {unit}.",
                units::plural(size.0, "byte")
            ),
            Limit::NeverAttached => {
                format!(
                    "Rank {first} touches {from:#x} to {to:#x}, and rank {target} never attaches all of that."
                )
            }
            Limit::Detached => {
                format!(
                    "Rank {first} touches {from:#x} to {to:#x}, which rank {} has detached.",
                    owned(&calls[1])
                )
            }
        },
        OneSided::Misfit { direction, origin, target } => {
            let (origin, target) = (amount(origin), amount(target));
            match direction {
                Direction::Out => format!("Rank {first} moves {origin} into a target buffer of {target}."),
                Direction::In => format!("Rank {first} fetches {target} into a buffer of {origin}."),
            }
        }
        OneSided::Conflict { target, bytes: [from, to], clash, excuse } => {
            let how = match clash {
                Clash::Write => "at least one writes",
                Clash::Operations => "they accumulate with different operations",
                Clash::Elements => "they accumulate elements of different types or boundaries",
            };
            let order = match excuse {
                None => "Nothing orders them.",
                Some(Excuse::UnseenOrder) => {
                    "No MPI call orders them, but an atomic operation, a polled flag or shared memory may."
                }
                Some(Excuse::Rewrite) => {
                    "The first is not complete, which does no harm if the data is the same."
                }
            };
            format!(
                "Rank {first} and rank {} both touch bytes {from} to {to} of rank {target}'s window, and {how}. {order}",
                owned(&calls[1])
            )
        }
    }
}

fn mode(assertion: Assertion) -> String {
    format!("MPI_MODE_{assertion:?}").to_uppercase()
}

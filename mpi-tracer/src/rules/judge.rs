//! The judge of one call, and what it demands of numbers and pointers.

use std::ffi::c_int;
use std::ops::RangeInclusive;

use trace_format::{Breach, Culprit, Flaw, Function, Given, Gravity};

use super::Claim;
use crate::abi::{Arguments, Array, ArrayParameter, Parameter, Role, is_null};
use crate::handles::{CommInfo, Handles};
use crate::state::{Recorder, WORLD};
use crate::sys::biased_lock::Access;
use crate::sys::stack::StackWord;

/// Judges a call. It gives up early where the other arguments have no meaning without a sound one.
pub type Rule = fn(&mut Judge<'_>) -> Option<()>;

/// Looks at the arguments of one call. Each of its demands gives the argument's value if that is sound.
pub struct Judge<'a> {
    pub function: Function,
    pub args: Arguments<'a>,
    pub recorder: &'static Recorder,
    /// A thread that has made only local calls has no way to the tables.
    pub tables: Option<&'a mut Access<Handles>>,
    /// The return addresses on the stack, as far as they are known. No buffer can cover one.
    pub frame_ends: &'a [StackWord],
    /// Takes the data that must lie within one variable or allocation, one entry for each buffer.
    pub claims: Option<&'a mut Vec<Claim>>,
    /// Whether a callback makes the call. MPI may give that a handle which the application has freed.
    pub is_nested: bool,
    /// The first of the gravest breaches so far.
    pub breach: Option<Box<Breach>>,
}

/// An argument, or one element of an array.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub name: &'static str,
    pub index: Option<usize>,
}

impl From<Parameter> for Subject {
    fn from(parameter: Parameter) -> Self {
        Self { name: parameter.name, index: None }
    }
}

/// An array that has been found not to be null.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
    name: &'static str,
    pub elements: Array<'a>,
}

impl Listed<'_> {
    pub fn subject(self, index: usize) -> Subject {
        Subject { name: self.name, index: Some(index) }
    }

    pub fn number(self, index: usize) -> i64 {
        self.elements.signed(index).unwrap_or(0)
    }

    pub fn numbers(self) -> impl Iterator<Item = i64> {
        (0..self.elements.len()).map(move |index| self.number(index))
    }
}

impl Subject {
    pub fn culprit(self, value: Given) -> Culprit {
        Culprit { name: self.name.into(), index: self.index.map(|index| index as u64), value }
    }

    pub fn breach(self, gravity: Gravity, value: Given, flaw: Flaw) -> Breach {
        Breach { gravity, culprit: Some(self.culprit(value)), flaw }
    }
}

impl<'a> Judge<'a> {
    /// The gravest breach of `rule`, and of what all functions demand of their results' pointers.
    #[inline(always)]
    pub fn verdict(mut self, rule: Option<Rule>) -> Option<Box<Breach>> {
        if let Some(rule) = rule {
            rule(&mut self);
        }
        self.outputs();
        self.breach
    }

    #[inline(always)]
    fn outputs(&mut self) {
        let args = self.args;
        for (role, name) in [
            (Role::NewRequest, "request"),
            (Role::Flag, "flag"),
            (Role::Index, "index"),
            (Role::Ended, "outcount"),
        ] {
            args.parameter(role, name).map(|result| self.pointer(result));
        }
        let has_requests = args.has(Role::Length) && args.length() > 0;
        if let Some(indices) = args.parameter(Role::Indices, "array_of_indices").filter(|_| has_requests) {
            self.pointer(indices);
        }
        let statuses = args.parameter(Role::Statuses, "array_of_statuses").filter(|_| has_requests);
        statuses.or(args.parameter(Role::Status, "status")).map(|status| self.status(status));
    }

    /// Notes a breach. It gives nothing, so that a demand can end with it.
    #[cold]
    pub(super) fn note<T>(&mut self, breach: Breach) -> Option<T> {
        if self.breach.as_ref().is_none_or(|earlier| earlier.gravity < breach.gravity) {
            self.breach = Some(Box::new(breach));
        }
        None
    }

    #[cold]
    pub(super) fn invalid<T>(&mut self, subject: impl Into<Subject>, value: Given, flaw: Flaw) -> Option<T> {
        self.note(subject.into().breach(Gravity::Invalid, value, flaw))
    }

    /// Runs `demands` for arguments that some MPIs ignore here: what they find only explains a failure.
    pub(super) fn leniently<T>(&mut self, demands: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (earlier, claims) = (self.breach.take(), self.claims.take());
        let result = demands(self);
        self.claims = claims;
        if let Some(found) = std::mem::replace(&mut self.breach, earlier) {
            self.note::<()>(Breach { gravity: Gravity::Suspect, ..*found });
        }
        result
    }

    /// Runs `demands` [`leniently`](Self::leniently), unless their arguments `matter`.
    pub(super) fn strictly_if<T>(
        &mut self,
        matter: bool,
        demands: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        if matter { demands(self) } else { self.leniently(demands) }
    }

    pub(super) fn within(
        &mut self,
        subject: impl Into<Subject>,
        value: i64,
        range: RangeInclusive<i64>,
    ) -> Option<i64> {
        match value {
            _ if value < *range.start() => {
                self.invalid(subject, Given::Number(value), Flaw::Below(*range.start()))
            }
            _ if value > *range.end() => {
                self.invalid(subject, Given::Number(value), Flaw::Above(*range.end()))
            }
            _ => Some(value),
        }
    }

    pub(super) fn not_negative(&mut self, subject: impl Into<Subject>, value: i64) -> Option<u64> {
        self.within(subject, value, 0..=i64::MAX).map(|value| value as u64)
    }

    /// A number that the standard wants positive. Some MPIs take 0.
    pub(super) fn positive(&mut self, subject: impl Into<Subject>, value: i64) -> Option<i64> {
        self.strictly_if(value != 0, |it| it.within(subject, value, 1..=i64::MAX))
    }

    /// A count, which is wider in a large-count form.
    pub(super) fn count(&mut self, count: Parameter) -> Option<u64> {
        self.not_negative(count, self.args.count_of(count))
    }

    /// An `int` that says how many there are of something.
    pub(super) fn length(&mut self, length: Parameter) -> Option<usize> {
        self.not_negative(length, self.int(length)).map(|length| length as usize)
    }

    /// An `MPI_Aint`, `MPI_Offset` or `MPI_Count` that may not be negative.
    pub(super) fn size(&mut self, size: Parameter) -> Option<u64> {
        self.not_negative(size, self.args.word_of(size) as i64)
    }

    pub(super) fn int(&self, parameter: Parameter) -> i64 {
        self.args.int_of(parameter).into()
    }

    pub(super) fn one_of(
        &mut self,
        subject: impl Into<Subject>,
        value: i64,
        constants: &[c_int],
    ) -> Option<i64> {
        if constants.iter().any(|&constant| value == constant.into()) {
            return Some(value);
        }
        self.invalid(subject, Given::Number(value), Flaw::NoSuchConstant)
    }

    #[inline(always)]
    pub(super) fn pointer(&mut self, pointer: Parameter) -> Option<()> {
        match self.args.word_of(pointer) {
            address if is_null(address) => {
                self.invalid(pointer, Given::Bits(address as u64), Flaw::NullPointer)
            }
            _ => Some(()),
        }
    }

    /// A status to fill in, which may be ignored.
    fn status(&mut self, status: Parameter) -> Option<()> {
        if self.args.word_of(status) == self.args.abi.constants.kind.status_ignore() {
            return Some(());
        }
        self.pointer(status)
    }

    /// An array of so many elements.
    pub(super) fn array(&mut self, array: ArrayParameter, length: usize) -> Option<Listed<'a>> {
        if length > 0 {
            self.pointer(array.pointer)?;
        }
        Some(Listed { name: array.pointer.name, elements: self.args.elements_of(array, length) })
    }

    /// An array of so many counts.
    pub(super) fn counts(&mut self, counts: ArrayParameter, length: usize) -> Option<Listed<'a>> {
        let counts = self.array(counts, length)?;
        match counts.numbers().position(|count| count < 0) {
            Some(index) => {
                self.invalid(counts.subject(index), Given::Number(counts.number(index)), Flaw::Below(0))
            }
            None => Some(counts),
        }
    }

    /// One of so many ranks.
    pub(super) fn rank_among(&mut self, subject: impl Into<Subject>, rank: i64, size: u32) -> Option<u32> {
        if let Some(rank) = u32::try_from(rank).ok().filter(|&rank| rank < size) {
            return Some(rank);
        }
        let constants = &self.args.abi.constants;
        let names = [
            (constants.any_source, "MPI_ANY_SOURCE"),
            (constants.proc_null, "MPI_PROC_NULL"),
            (constants.root, "MPI_ROOT"),
        ];
        let name = names.iter().find(|(constant, _)| rank == (*constant).into());
        let value = name.map_or(Given::Number(rank), |(_, name)| Given::Named(format!("{rank} ({name})")));
        self.invalid(subject, value, Flaw::NoSuchRank(size))
    }

    /// A destination or target. Says whether it is a process, and not `MPI_PROC_NULL`.
    pub(super) fn peer(&mut self, peer: Parameter, comm: Option<CommInfo>) -> bool {
        let is_process = self.args.int_of(peer) != self.args.abi.constants.proc_null;
        if let Some(comm) = comm.filter(|_| is_process) {
            self.rank_among(peer, self.int(peer), comm.peers);
        }
        is_process
    }

    /// The same for a source, which may be a wildcard.
    pub(super) fn source(&mut self, source: Parameter, comm: Option<CommInfo>) -> bool {
        self.args.int_of(source) == self.args.abi.constants.any_source || self.peer(source, comm)
    }

    pub(super) fn tag(&mut self, tag: Parameter) -> Option<()> {
        let (value, highest) = (self.int(tag), WORLD.highest_tag());
        if self.not_negative(tag, value)? > highest.into() {
            return self.invalid(tag, Given::Number(value), Flaw::AboveTagLimit(highest));
        }
        Some(())
    }

    /// A tag that may be a wildcard.
    pub(super) fn receive_tag(&mut self, tag: Parameter) {
        if self.args.int_of(tag) != self.args.abi.predefined.any_tag {
            self.tag(tag);
        }
    }
}

//! What the judge demands of handles.

use trace_format::HandleKind::{self, Communicator, Datatype, Group, Info};
use trace_format::{Breach, CommId, CommRank, Flaw, Given, Gravity};

use super::judge::{Judge, Subject};
use crate::abi::{ArrayParameter, BasicType, Handle, Parameter};
use crate::handles::{CommInfo, Handles, TypeTraits};
use crate::state::WORLD;

/// A datatype that is alive, so that MPI can be asked about it.
#[derive(Clone, Copy)]
pub(super) struct KnownType {
    pub handle: Handle,
    pub subject: Subject,
    /// Which it is, if it is one of the usual predefined ones.
    pub basic: Option<&'static BasicType>,
    pub traits: TypeTraits,
}

impl KnownType {
    pub fn value(self) -> Given {
        self.basic.map_or(Given::Bits(self.handle.bits()), |basic| Given::Named(basic.name.into()))
    }
}

impl Judge<'_> {
    /// What `find` has in the tables for a handle that is not predefined.
    #[inline(never)]
    pub(super) fn look_up<T>(
        &mut self,
        (subject, kind, handle): (Subject, HandleKind, Handle),
        find: impl FnOnce(&mut Handles) -> Option<T>,
    ) -> Option<T> {
        let found = self.tables.as_mut().map(|tables| {
            let tables = &mut *tables.lock();
            find(tables).ok_or_else(|| tables.freed.site(kind, handle))
        });
        let ((null, null_name), value) = (self.args.abi.predefined.null(kind), Given::Bits(handle.bits()));
        match found {
            _ if handle == null => self.invalid(subject, Given::Named(null_name.into()), Flaw::NullHandle),
            Some(Ok(known)) => Some(known),
            _ if !self.args.could_be(kind, handle) => self.invalid(subject, value, Flaw::NotAHandle),
            Some(Err(Some(site))) => {
                self.strictly_if(!self.is_nested, |it| it.invalid(subject, value, Flaw::Freed(site)))
            }
            Some(Err(None)) => self.note(subject.breach(Gravity::Suspect, value, Flaw::UnknownHandle)),
            None => None,
        }
    }

    /// The one handle that an argument points to.
    pub(super) fn pointee(&mut self, pointer: ArrayParameter) -> Option<(Subject, Handle)> {
        Some((pointer.pointer.into(), self.array(pointer, 1)?.elements.handle(0)))
    }

    /// A communicator, window or file, by its handle.
    #[inline(always)]
    pub(super) fn with_members(
        &mut self,
        subject: Subject,
        kind: HandleKind,
        handle: Handle,
    ) -> Option<CommInfo> {
        let (constants, recorder) = (&self.args.abi.constants, self.recorder);
        if kind != Communicator || handle != constants.comm_world && handle != constants.comm_self {
            return self.look_up((subject, kind, handle), |tables| tables.comms.get(kind, handle));
        }
        if let Some(flaw) = WORLD.absence() {
            return self.note(Breach { gravity: Gravity::Invalid, culprit: None, flaw });
        }
        let (id, rank, size) = match handle == constants.comm_world {
            true => (CommId::WORLD, recorder.rank.0, recorder.world_size),
            false => (CommId::SELF, 0, 1),
        };
        Some(CommInfo { id, rank: CommRank(rank), size, peers: size, inter: false })
    }

    /// The same, by its parameter.
    #[inline(always)]
    pub(super) fn object(&mut self, kind: HandleKind, object: Parameter) -> Option<CommInfo> {
        self.with_members(object.into(), kind, self.args.handle_of(object, kind))
    }

    #[inline(always)]
    pub(super) fn comm(&mut self, comm: Parameter) -> Option<CommInfo> {
        self.object(Communicator, comm)
    }

    /// Notes a flaw of a communicator that is alive.
    pub(super) fn unfit_comm<T>(&mut self, subject: Subject, handle: Handle, flaw: Flaw) -> Option<T> {
        let value = match handle {
            _ if handle == self.args.abi.constants.comm_world => Given::Named("MPI_COMM_WORLD".into()),
            _ if handle == self.args.abi.constants.comm_self => Given::Named("MPI_COMM_SELF".into()),
            _ => Given::Bits(handle.bits()),
        };
        self.invalid(subject, value, flaw)
    }

    pub(super) fn intracomm(&mut self, comm: Parameter) -> Option<CommInfo> {
        let (known, handle) = (self.comm(comm)?, self.args.handle_of(comm, Communicator));
        if known.inter { self.unfit_comm(comm.into(), handle, Flaw::Intercommunicator) } else { Some(known) }
    }

    pub(super) fn intercomm(&mut self, comm: Parameter) -> Option<CommInfo> {
        let (known, handle) = (self.comm(comm)?, self.args.handle_of(comm, Communicator));
        if known.inter { Some(known) } else { self.unfit_comm(comm.into(), handle, Flaw::Intracommunicator) }
    }

    /// A group, operation or info object that the application has made.
    pub(super) fn made(&mut self, subject: Subject, kind: HandleKind, handle: Handle) -> Option<Handle> {
        self.look_up((subject, kind, handle), |tables| tables.others.knows(kind, handle).then_some(handle))
    }

    pub(super) fn group_with(&mut self, subject: Subject, handle: Handle) -> Option<Handle> {
        if handle == self.args.abi.constants.group_empty {
            Some(handle)
        } else {
            self.made(subject, Group, handle)
        }
    }

    pub(super) fn group(&mut self, group: Parameter) -> Option<Handle> {
        self.group_with(group.into(), self.args.handle_of(group, Group))
    }

    /// Hints, which may be `MPI_INFO_NULL`.
    pub(super) fn hints(&mut self, info: Parameter) {
        let (handle, predefined) = (self.args.handle_of(info, Info), &self.args.abi.predefined);
        if handle != predefined.null(Info).0 && handle != predefined.info_env {
            self.made(info.into(), Info, handle);
        }
    }

    #[inline(always)]
    pub(super) fn datatype_with(&mut self, subject: Subject, handle: Handle) -> Option<KnownType> {
        let basic = self.args.abi.predefined.basic_type(handle);
        let traits = match basic {
            Some(basic) => TypeTraits::of_basic(basic),
            None => self.look_up((subject, Datatype, handle), |tables| {
                // MPI has accepted a predefined type of its own before, if only the table of sizes has it.
                let is_learnt =
                    tables.freed.site(Datatype, handle).is_none() && tables.datatypes.get(handle).is_some();
                tables.derived.get(handle).or(is_learnt.then_some(TypeTraits::UNKNOWN))
            })?,
        };
        Some(KnownType { handle, subject, basic, traits })
    }

    /// A datatype that need not be committed.
    #[inline(always)]
    pub(super) fn datatype(&mut self, datatype: Parameter) -> Option<KnownType> {
        self.datatype_with(datatype.into(), self.args.handle_of(datatype, Datatype))
    }

    pub(super) fn committed_with(&mut self, subject: Subject, handle: Handle) -> Option<KnownType> {
        let known = self.datatype_with(subject, handle)?;
        if known.traits.is_committed {
            Some(known)
        } else {
            self.invalid(subject, known.value(), Flaw::Uncommitted)
        }
    }

    pub(super) fn committed(&mut self, datatype: Parameter) -> Option<KnownType> {
        self.committed_with(datatype.into(), self.args.handle_of(datatype, Datatype))
    }
}

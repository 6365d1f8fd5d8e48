//! Relates a call's buffers to the memory that the program has for them, once for each path and argument.
//!
//! The end of an allocation is known here. The size and type of a variable are only in the debug information, so
//! its place goes into the trace.

use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use rustc_hash::FxHashSet;
use trace_format::ring::Producer;
use trace_format::*;

use super::handles::KnownType;
use super::judge::Subject;
use super::object;
use crate::abi::{Abi, Parameter, TypeClass};
use crate::handles::Content;
use crate::sites::{PathId, Paths};
use crate::state::Recorder;
use crate::sys::stack::Caller;
use crate::sys::{clock, heap, lock};

/// Data that must lie within one variable or allocation.
pub struct Claim {
    pub(super) buffer: Parameter,
    /// Where the buffer begins, and its data from the first byte to the last.
    pub(super) origin: i128,
    pub(super) addresses: Range<i128>,
    /// If given, the claim holds only for a variable or allocation that has all of these addresses.
    pub(super) premise: Option<Range<i128>>,
    pub(super) counted_by: Subject,
    pub(super) count: i64,
    /// A window has none.
    pub(super) datatype: Option<KnownType>,
}

/// A function on a path, and the name of one of its buffers.
type Key = (PathId, Function, &'static str);

static SEEN: LazyLock<Mutex<FxHashSet<Key>>> = LazyLock::new(Mutex::default);

/// The call that has made some claims.
pub struct Claimant {
    pub head: Head,
    pub path: PathId,
    pub caller: Caller,
    pub recorder: &'static Recorder,
}

impl Claim {
    /// Objects to the claim or notes it in the trace, unless an earlier call on the path has had this buffer.
    pub fn look_into(&self, by: &Claimant, paths: &mut Paths, producer: &mut Producer) -> Option<()> {
        let (function, site) = (by.head.function(), by.head.site());
        let number = {
            let mut seen = lock(&SEEN);
            seen.insert((by.path, function, self.buffer.name)).then_some(seen.len() as u32)?
        };
        // A pointer may be outside its array, if a displacement leads back into it.
        let origin = if self.addresses.contains(&self.origin) { self.origin } else { self.addresses.start };
        let from_origin = |address: i128| i64::try_from(address - origin).ok();
        let offsets = |range: &Range<i128>| Some(from_origin(range.start)?..from_origin(range.end)?);
        let (data, premise) = (offsets(&self.addresses)?, self.premise.as_ref().map_or(Some(0..0), offsets)?);
        let (origin, count) = (u64::try_from(origin).ok()?, Given::Number(self.count));
        if let Some(room) = heap::block_shorter_than(origin, data.end as u64)
            && premise.start >= 0
            && premise.end <= room as i64
        {
            let flaw = Flaw::PastAllocation(Bytes(data.end as u64), Bytes(room));
            object(by.head, self.counted_by.breach(Gravity::Invalid, count, flaw), Answer::Awaited, producer);
            return None;
        }
        let (module, storage) = paths.storage_at(by.caller, origin, producer)?;
        let (thread, at) = (producer.next_request().thread, clock::now(by.recorder.clock));
        let count = self.counted_by.culprit(count);
        let datatype =
            self.datatype.and_then(|it| Some((it.subject.culprit(it.value()), scalar(by.recorder.abi, it)?)));
        let noted = BufferUse { function, site, thread, at, module, storage, data, premise, count, datatype };
        producer.define(&Definition::BufferUse(number, noted));
        Some(())
    }
}

/// The one basic type in a datatype. Programs move any data as bytes or characters, so those give nothing.
fn scalar(abi: &Abi, datatype: KnownType) -> Option<Scalar> {
    let Content::Only(basic) = datatype.traits.content else { return None };
    let encoding = match basic.class {
        TypeClass::CInteger if basic.name.starts_with("MPI_U") => ScalarEncoding::Unsigned,
        TypeClass::CInteger | TypeClass::FortranInteger => ScalarEncoding::Signed,
        TypeClass::MultiLanguage => ScalarEncoding::Integer,
        TypeClass::Logical => ScalarEncoding::Logical,
        TypeClass::FloatingPoint => ScalarEncoding::Real,
        TypeClass::Complex => ScalarEncoding::Complex,
        TypeClass::Byte | TypeClass::Packed | TypeClass::Character | TypeClass::Pair => return None,
    };
    let &(handle, _) = abi.predefined.basic_types.iter().find(|(_, known)| *known == basic)?;
    let size = abi.ask.type_size(handle);
    (size.0 > 1).then(|| Scalar { name: basic.name.into(), encoding, size })
}

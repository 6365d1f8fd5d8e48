//! The size and signature of each datatype handle.

use rustc_hash::FxHashMap;
use trace_format::ring::Producer;
use trace_format::{Bytes, Datatype, DatatypeId, Definition};

use crate::abi::Handle;

/// Past this many different types, equal ones may get different ids, and memory stays bounded.
const REMEMBERED: usize = 4096;

/// What a call needs to know of a datatype.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TypeInfo {
    pub id: DatatypeId,
    pub size: Bytes,
}

#[derive(Default)]
pub struct Datatypes {
    recent: (Handle, TypeInfo),
    live: FxHashMap<Handle, TypeInfo>,
    ids: FxHashMap<Datatype, DatatypeId>,
    newest: DatatypeId,
}

impl Datatypes {
    #[inline(always)]
    pub fn get(&mut self, handle: Handle) -> Option<TypeInfo> {
        if self.recent.0 != handle {
            self.recent = (handle, *self.live.get(&handle)?);
        }
        Some(self.recent.1)
    }

    pub fn insert(&mut self, handle: Handle, datatype: Datatype, producer: &mut Producer) -> TypeInfo {
        if self.ids.len() == REMEMBERED {
            self.ids.clear();
        }
        let size = datatype.size;
        let id = *self.ids.entry(datatype).or_insert_with_key(|datatype| {
            self.newest.0 += 1;
            producer.define(&Definition::Datatype(self.newest, datatype.clone()));
            self.newest
        });
        self.recent = (handle, TypeInfo { id, size });
        self.live.insert(handle, self.recent.1);
        self.recent.1
    }

    /// Forgets a handle, whose value the next new type may get.
    pub fn remove(&mut self, handle: Handle) {
        self.recent = Default::default();
        self.live.remove(&handle);
    }
}

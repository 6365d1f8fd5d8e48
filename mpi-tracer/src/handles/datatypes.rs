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
    live: FxHashMap<Handle, TypeInfo>,
    ids: FxHashMap<Datatype, DatatypeId>,
    newest: DatatypeId,
}

impl Datatypes {
    pub fn get(&self, handle: Handle) -> Option<TypeInfo> {
        self.live.get(&handle).copied()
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
        self.live.insert(handle, TypeInfo { id, size });
        TypeInfo { id, size }
    }

    /// Forgets a handle, whose value the next new type may get.
    pub fn remove(&mut self, handle: Handle) {
        self.live.remove(&handle);
    }
}

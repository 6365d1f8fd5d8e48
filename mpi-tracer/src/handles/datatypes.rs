//! The size, signature and layout of each datatype handle.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use trace_format::ring::Producer;
use trace_format::{Bytes, Datatype, DatatypeId, Definition, LocalBuffer};

use super::layouts::layout;
use crate::abi::{Abi, Handle};

/// Past this many different types, equal ones may get different ids, and memory stays bounded.
const REMEMBERED: usize = 4096;
/// So many pieces of a layout count as one more type.
const PIECES_PER_TYPE: usize = 64;

/// What a call needs to know of a datatype.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TypeInfo {
    pub id: DatatypeId,
    pub size: Bytes,
}

/// Where a buffer lies, with the definition of its datatype.
#[derive(Clone)]
pub struct Placement {
    pub buffer: LocalBuffer,
    pub datatype: Arc<Datatype>,
}

impl Placement {
    /// Whether `next` is more of the same elements, as a collective's next block often is.
    pub fn is_continued_by(&self, next: &LocalBuffer) -> bool {
        let LocalBuffer { direction, address, bytes, datatype, .. } = self.buffer;
        let length =
            self.datatype.elements(bytes).map(|(layout, count)| count.wrapping_mul(layout.extent as u64));
        (direction, datatype) == (next.direction, next.datatype)
            && length == Some(next.address.wrapping_sub(address))
    }

    /// The addresses of its data.
    pub fn addresses(&self) -> impl Iterator<Item = Range<usize>> {
        let address = |offset: i128| self.buffer.address.wrapping_add(offset as u64) as usize;
        let runs = self
            .datatype
            .elements(self.buffer.bytes)
            .into_iter()
            .flat_map(|(layout, count)| layout.runs(count));
        runs.map(move |run| address(run.start)..address(run.end))
    }
}

/// A definition, with the id that the trace has it under.
type Defined = (DatatypeId, Arc<Datatype>);

struct Live {
    info: TypeInfo,
    plain: Arc<Datatype>,
    /// The same with its layout, once a call has needed that.
    laid_out: Option<Defined>,
}

#[derive(Default)]
pub struct Datatypes {
    live: FxHashMap<Handle, Live>,
    ids: FxHashMap<Arc<Datatype>, DatatypeId>,
    /// How many types `ids` counts as.
    remembered: usize,
    newest: DatatypeId,
}

impl Datatypes {
    pub fn get(&self, handle: Handle) -> Option<TypeInfo> {
        self.live.get(&handle).map(|live| live.info)
    }

    pub fn insert(&mut self, handle: Handle, datatype: Datatype, producer: &mut Producer) -> TypeInfo {
        let (id, plain) = self.define(datatype, producer);
        let info = TypeInfo { id, size: plain.size };
        self.live.insert(handle, Live { info, plain, laid_out: None });
        info
    }

    /// The definition of a known handle, with its layout.
    pub fn laid_out(&mut self, handle: Handle, abi: &Abi, producer: &mut Producer) -> Option<Defined> {
        let live = self.live.get(&handle)?;
        if live.laid_out.is_some() {
            return live.laid_out.clone();
        }
        let datatype = Datatype { layout: Some(layout(abi, handle)), ..Datatype::clone(&live.plain) };
        let defined = self.define(datatype, producer);
        Some(self.live.get_mut(&handle)?.laid_out.insert(defined).clone())
    }

    fn define(&mut self, datatype: Datatype, producer: &mut Producer) -> Defined {
        if let Some((known, &id)) = self.ids.get_key_value(&datatype) {
            return (id, known.clone());
        }
        if self.remembered >= REMEMBERED {
            (self.ids, self.remembered) = Default::default();
        }
        let pieces = datatype.layout.as_ref().and_then(|layout| layout.pieces.as_ref()).map_or(0, Vec::len);
        self.remembered += 1 + pieces / PIECES_PER_TYPE;
        self.newest.0 += 1;
        producer.define(&Definition::Datatype(self.newest, datatype.clone()));
        let datatype = Arc::new(datatype);
        self.ids.insert(datatype.clone(), self.newest);
        (self.newest, datatype)
    }

    /// Forgets a handle, whose value the next new type may get.
    pub fn remove(&mut self, handle: Handle) {
        self.live.remove(&handle);
    }
}

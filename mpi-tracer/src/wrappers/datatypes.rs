//! Making and freeing datatypes.

use trace_format::{Datatype, DatatypeId, HandleKind, Signature};

use super::objects;
use crate::abi::Handle;
use crate::intercept::Call;
use crate::intercept::export::wrappers;

wrappers! {
    Type_contiguous/3 +c => repeated::<1, 2>;
    Type_vector/5 +c => repeated::<3, 4>;
    Type_create_hvector/5 +c => repeated::<3, 4>;
    Type_hvector/5 => repeated::<3, 4>;
    Type_indexed/5 +c => repeated::<3, 4>;
    Type_create_hindexed/5 +c => repeated::<3, 4>;
    Type_hindexed/5 => repeated::<3, 4>;
    Type_create_indexed_block/5 +c => repeated::<3, 4>;
    Type_create_hindexed_block/5 +c => repeated::<3, 4>;
    Type_create_subarray/7 +c => repeated::<5, 6>;
    Type_create_darray/10 +c => repeated::<8, 9>;
    Type_create_resized/4 +c => repeated::<0, 3>;
    Type_dup/2 => repeated::<0, 1>;
    Type_create_struct/5 +c => |call| call.then(structure);
    Type_struct/5 => |call| call.then(structure);
    Type_commit/1 => |_| ();
    Type_free/1 => free;
}

/// A type that holds some number of an old one: as many as their sizes say.
fn repeated<const OLD: usize, const NEW: usize>(call: &mut Call) {
    call.then(|call| {
        let Some(new) = call.abi.handle_at(call.args[NEW], 0) else { return };
        let size = call.abi.ask.type_size(new);
        let (old_size, old) = call.payload(size.0.min(1), call.abi.handle(call.args[OLD]));
        made(call, new, size.0.checked_div(old_size.0).map(|count| (old, count)).into_iter().collect());
    });
}

fn structure(call: &mut Call) {
    let [count, lengths, _, datatypes, new, ..] = call.args;
    let mut parts: Vec<(DatatypeId, u64)> = Vec::new();
    for index in 0..call.count(count) as usize {
        let length = call.count_at(lengths, index);
        let (bytes, id) = call.payload(length, call.abi.handle_at(datatypes, index).unwrap_or_default());
        match parts.last_mut() {
            _ if bytes.0 == 0 => {}
            Some((last, count)) if *last == id => *count += length,
            _ => parts.push((id, length)),
        }
    }
    call.abi.handle_at(new, 0).inspect(|&new| made(call, new, parts));
}

fn made(call: &mut Call, handle: Handle, parts: Vec<(DatatypeId, u64)>) {
    let datatype = Datatype { size: call.abi.ask.type_size(handle), signature: Signature::Sequence(parts) };
    let (handles, producer) = call.parts();
    handles.datatypes.insert(handle, datatype, producer);
    objects::make(call, HandleKind::Datatype, handle);
}

fn free(call: &mut Call) {
    // Forgotten beforehand: once it is freed, another thread may get its value for a new type.
    let handle = call.abi.handle_at(call.args[0], 0).unwrap_or_default();
    call.handles().datatypes.remove(handle);
    call.forget_templates();
    call.noted = handle;
    call.then(|call| objects::free(call, HandleKind::Datatype));
}

//! Making and freeing datatypes.

use trace_format::{Datatype, DatatypeId, HandleKind, Signature};

use super::objects;
use crate::abi::{Handle, Role};
use crate::call::{Amount, Call};
use crate::entry::export::wrappers;

wrappers! { Steps:
    Type_contiguous(Other, Datatype, NewHandle) +c => repeated;
    Type_vector(Other, Other, Other, Datatype, NewHandle) +c => repeated;
    Type_create_hvector(Other, Other, Other, Datatype, NewHandle) +c => repeated;
    Type_hvector(Other, Other, Other, Datatype, NewHandle) => repeated;
    Type_indexed(Other, Other, Other, Datatype, NewHandle) +c => repeated;
    Type_create_hindexed(Other, Other, Other, Datatype, NewHandle) +c => repeated;
    Type_hindexed(Other, Other, Other, Datatype, NewHandle) => repeated;
    Type_create_indexed_block(Other, Other, Other, Datatype, NewHandle) +c => repeated;
    Type_create_hindexed_block(Other, Other, Other, Datatype, NewHandle) +c => repeated;
    Type_create_subarray(Other, Other, Other, Other, Other, Datatype, NewHandle) +c => repeated;
    Type_create_darray(Other, Other, Other, Other, Other, Other, Other, Other, Datatype, NewHandle) +c => repeated;
    Type_create_resized(Datatype, Other, Other, NewHandle) +c => repeated;
    Type_dup(Datatype, NewHandle) => repeated;
    Type_create_struct(Count, MemberCounts, Other, MemberTypes, NewHandle) +c => |call| call.then(structure);
    Type_struct(Count, MemberCounts, Other, MemberTypes, NewHandle) => |call| call.then(structure);
    Type_commit(Other) => |_| ();
    Type_free(OldHandle) => free;
}

/// A type that holds some number of an old one: as many as their sizes say.
fn repeated(call: &mut Call) {
    call.then(|call| {
        let Some(new) = call.args().handle_at(Role::NewHandle) else { return };
        let (size, old) = (call.abi().ask.type_size(new), call.handle(Role::Datatype));
        let element = call.payload(Amount::Exactly(size.0.min(1)), old);
        let count = size.0.checked_div(element.bytes.0);
        made(call, new, count.map(|count| (element.datatype, count)).into_iter().collect());
    });
}

fn structure(call: &mut Call) {
    let args = call.args();
    let (lengths, datatypes) = (args.array(Role::MemberCounts), args.array(Role::MemberTypes));
    let mut parts: Vec<(DatatypeId, u64)> = Vec::new();
    for index in 0..lengths.len() {
        let length = lengths.number(index).unwrap_or(0);
        let member = call.payload(Amount::Exactly(length), datatypes.handle(index));
        match parts.last_mut() {
            _ if member.bytes.0 == 0 => {}
            Some((last, count)) if *last == member.datatype => *count += length,
            _ => parts.push((member.datatype, length)),
        }
    }
    args.handle_at(Role::NewHandle).inspect(|&new| made(call, new, parts));
}

fn made(call: &mut Call, handle: Handle, parts: Vec<(DatatypeId, u64)>) {
    let size = call.abi().ask.type_size(handle);
    call.define_datatype(handle, Datatype { size, signature: Signature::Sequence(parts), layout: None });
    objects::make(call, HandleKind::Datatype, handle);
}

fn free(call: &mut Call) {
    // It is forgotten beforehand: once it is freed, another thread may get its value for a new type.
    let handle = call.args().handle_at(Role::OldHandle).unwrap_or_default();
    call.tables().datatypes.remove(handle);
    call.forget(handle);
    call.draft.noted = handle;
    call.then(|call| objects::free(call, HandleKind::Datatype));
}

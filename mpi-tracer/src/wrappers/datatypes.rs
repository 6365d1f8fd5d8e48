//! Making and freeing datatypes.

use trace_format::{Datatype, DatatypeId, Function, HandleKind, Signature};

use super::objects;
use crate::abi::{Handle, Role};
use crate::call::{Amount, Call};
use crate::entry::export::wrappers;
use crate::handles::{Content, TypeTraits};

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
    Type_commit(OldHandle) => |call| call.then(commit);
    Type_free(OldHandle) => free;
}

/// A type that holds some number of an old one: as many as their sizes say.
fn repeated(call: &mut Call) {
    call.then(|call| {
        let Some(new) = call.args().handle_at(Role::NewHandle) else { return };
        let (size, old) = (call.abi().ask.type_size(new), call.handle(Role::Datatype));
        let element = call.payload(Amount::Exactly(size.0.min(1)), old);
        let count = size.0.checked_div(element.bytes.0);
        let traits = inherited(call, old, size.0 > 0);
        made(call, new, traits, count.map(|count| (element.datatype, count)).into_iter().collect());
    });
}

fn traits_of(call: &mut Call, datatype: Handle) -> TypeTraits {
    let basic = call.abi().predefined.basic_type(datatype).map(TypeTraits::of_basic);
    basic.or_else(|| call.tables().derived.get(datatype)).unwrap_or(TypeTraits::UNKNOWN)
}

/// The traits of the type that the call makes from an `old` one.
fn inherited(call: &mut Call, old: Handle, has_data: bool) -> TypeTraits {
    use Function as F;
    let (old, function) = (traits_of(call, old), call.function.base());
    let in_elements =
        [F::Type_contiguous, F::Type_vector, F::Type_create_subarray, F::Type_create_darray, F::Type_dup];
    TypeTraits {
        is_committed: old.is_committed && function == F::Type_dup,
        content: if has_data { old.content } else { Content::Empty },
        is_one_array: old.is_one_array && in_elements.contains(&function),
    }
}

fn commit(call: &mut Call) {
    call.args().handle_at(Role::OldHandle).inspect(|&handle| call.tables().derived.committed(handle));
}

fn structure(call: &mut Call) {
    let args = call.args();
    let (lengths, datatypes) = (args.array(Role::MemberCounts), args.array(Role::MemberTypes));
    let mut parts: Vec<(DatatypeId, u64)> = Vec::new();
    let mut traits = TypeTraits { is_committed: false, content: Content::Empty, is_one_array: false };
    for index in 0..lengths.len() {
        let length = lengths.number(index).unwrap_or(0);
        let member = call.payload(Amount::Exactly(length), datatypes.handle(index));
        if member.bytes.0 > 0 {
            traits.content = traits.content.and(traits_of(call, datatypes.handle(index)).content);
        }
        match parts.last_mut() {
            _ if member.bytes.0 == 0 => {}
            Some((last, count)) if *last == member.datatype => *count += length,
            _ => parts.push((member.datatype, length)),
        }
    }
    args.handle_at(Role::NewHandle).inspect(|&new| made(call, new, traits, parts));
}

fn made(call: &mut Call, handle: Handle, traits: TypeTraits, parts: Vec<(DatatypeId, u64)>) {
    let size = call.abi().ask.type_size(handle);
    call.define_datatype(handle, Datatype { size, signature: Signature::Sequence(parts), layout: None });
    call.tables().derived.made(handle, traits);
    objects::make(call, HandleKind::Datatype, handle);
}

fn free(call: &mut Call) {
    // It is forgotten beforehand: once it is freed, another thread may get its value for a new type.
    let handle = call.args().handle_at(Role::OldHandle).unwrap_or_default();
    call.tables().datatypes.remove(handle);
    call.forget(handle);
    call.draft.noted = handle;
    call.then(|call| {
        let handle = call.draft.noted;
        call.tables().derived.freed(handle);
        objects::free(call, HandleKind::Datatype);
    });
}

//! The rules for making, asking about and packing datatypes.

use trace_format::Direction::{In, Out};
use trace_format::{Flaw, Function, Given, HandleKind};

use super::judge::Judge;
use super::prototype::rules;
use crate::abi::{ArrayParameter, Parameter};

rules! { rule:
    Type_contiguous (count, oldtype, newtype) => |it| {
        it.count(count);
        derived(it, oldtype, newtype)
    };
    Type_vector | Type_create_hvector | Type_hvector (count, blocklength, _stride, oldtype, newtype) => |it| {
        it.count(count);
        it.count(blocklength);
        derived(it, oldtype, newtype)
    };
    Type_indexed | Type_create_hindexed | Type_hindexed (
        count, array_of_blocklengths: Counts, array_of_displacements, oldtype, newtype
    ) => |it| {
        derived(it, oldtype, newtype);
        let count = displaced(it, count, array_of_displacements)?;
        it.counts(array_of_blocklengths, count)
    };
    Type_create_indexed_block | Type_create_hindexed_block (
        count, blocklength, array_of_displacements, oldtype, newtype
    ) => |it| {
        displaced(it, count, array_of_displacements);
        it.count(blocklength);
        derived(it, oldtype, newtype)
    };
    Type_create_struct | Type_struct (
        count, array_of_blocklengths: Counts, array_of_displacements, array_of_types: Handles, newtype
    ) => |it| {
        it.pointer(newtype);
        let count = displaced(it, count, array_of_displacements)?;
        let (lengths, members) = (it.counts(array_of_blocklengths, count)?, it.array(array_of_types, count)?);
        for (index, length) in lengths.numbers().enumerate() {
            it.strictly_if(length > 0, |it| it.datatype_with(members.subject(index), members.elements.handle(index)));
        }
    };
    Type_create_subarray (
        ndims, array_of_sizes: Counts, array_of_subsizes: Counts, array_of_starts: Counts, order, oldtype, newtype
    ) => |it| {
        derived(it, oldtype, newtype);
        subarray(it, [ndims, order], [array_of_sizes, array_of_subsizes, array_of_starts])
    };
    Type_create_darray (
        size, rank, ndims, array_of_gsizes: Counts, array_of_distribs: Ints, array_of_dargs: Ints, array_of_psizes: Ints,
        order, oldtype, newtype
    ) => |it| {
        derived(it, oldtype, newtype);
        distributed(it, [size, rank, ndims, order], [array_of_gsizes, array_of_distribs, array_of_dargs, array_of_psizes])
    };
    Type_create_resized (oldtype, _lb, _extent, newtype) => |it| derived(it, oldtype, newtype);
    Type_dup (oldtype, newtype) => |it| derived(it, oldtype, newtype);
    Type_commit | Type_free (datatype: Handles) => |it| {
        let (subject, handle) = it.pointee(datatype)?;
        let known = it.datatype_with(subject, handle)?;
        if it.function == Function::Type_free && known.basic.is_some() {
            return it.invalid(subject, known.value(), Flaw::Predefined);
        }
    };

    Type_size | Type_size_x (datatype, size) => |it| it.datatype(datatype).and(it.pointer(size));
    Type_get_extent | Type_get_extent_x (datatype, lb, extent) => |it| {
        it.datatype(datatype).and(it.pointer(lb)).and(it.pointer(extent))
    };
    Type_get_true_extent | Type_get_true_extent_x (datatype, true_lb, true_extent) => |it| {
        it.datatype(datatype).and(it.pointer(true_lb)).and(it.pointer(true_extent))
    };
    Type_get_envelope (datatype) => |it| it.datatype(datatype);
    Type_get_contents (datatype) => |it| {
        let known = it.datatype(datatype).filter(|known| known.basic.is_some())?;
        it.invalid::<()>(datatype, known.value(), Flaw::NotForThisCall)
    };
    // Since MPI 4.1 the null handle has a name too.
    Type_get_name (datatype, type_name) => |it| it.leniently(|it| it.datatype(datatype)).and(it.pointer(type_name));
    Type_set_name (datatype, type_name) => |it| it.datatype(datatype).and(it.pointer(type_name));
    Get_address (_location, address) => |it| it.pointer(address);

    Pack (inbuf, incount, datatype, outbuf, outsize, position: Counts, comm) => |it| {
        it.comm(comm);
        it.data([inbuf, incount, datatype], Out);
        packed(it, [incount, datatype], [outbuf, outsize], position)
    };
    Unpack (inbuf, insize, position: Counts, outbuf, outcount, datatype, comm) => |it| {
        it.comm(comm);
        it.data([outbuf, outcount, datatype], In);
        packed(it, [outcount, datatype], [inbuf, insize], position)
    };
    Pack_size (incount, datatype, comm, size) => |it| {
        it.comm(comm);
        it.count(incount);
        it.datatype(datatype);
        it.leniently(|it| it.committed(datatype));
        it.pointer(size)
    };
}

// The local calls that give out datatypes, and where.
rules! { results:
    Type_get_contents (
        _datatype, _max_integers, _max_addresses, max_datatypes, max_datatypes_if_large, _array_of_addresses,
        array_of_datatypes: Handles
    ) => |it| {
        if !it.function.is_large() {
            return hand_out(it, array_of_datatypes, it.int(max_datatypes));
        }
        // SAFETY: the large-count form has a further length and a further array before this one.
        let array = unsafe { Parameter::new(8, "array_of_datatypes").pointing_to(crate::abi::Elements::Handles) };
        hand_out(it, array, it.int(max_datatypes_if_large))
    };
    Type_create_f90_integer (_r, newtype: Handles) => |it| hand_out(it, newtype, 1);
    Type_create_f90_real | Type_create_f90_complex (_p, _r, newtype: Handles) => |it| hand_out(it, newtype, 1);
    File_get_view (_fh, _disp, etype: Handles, filetype: Handles) => |it| {
        hand_out(it, etype, 1);
        hand_out(it, filetype, 1)
    };
}

/// If a local call gives out datatypes: how to note them once it has succeeded, so that none passes for a freed one.
pub const fn note_handed_out(function: Function) -> Option<super::Rule> {
    results(function.base())
}

fn hand_out(it: &mut Judge, datatypes: ArrayParameter, count: i64) -> Option<()> {
    let (datatypes, predefined) =
        (it.args.elements_of(datatypes, count.try_into().ok()?), &it.args.abi.predefined);
    let tables = &mut *it.tables.as_mut()?.lock();
    // An array may have more room than was needed, so some of these may be no handles.
    for handle in (0..datatypes.len()).map(|index| datatypes.handle(index)) {
        if predefined.basic_type(handle).is_none() && it.args.could_be(HandleKind::Datatype, handle) {
            tables.derived.handed_out(handle);
        }
    }
    Some(())
}

fn derived(it: &mut Judge, oldtype: Parameter, newtype: Parameter) -> Option<()> {
    it.datatype(oldtype).and(it.pointer(newtype))
}

/// A count of blocks and their displacements, which may be any numbers.
fn displaced(it: &mut Judge, count: Parameter, displacements: Parameter) -> Option<usize> {
    let count = it.count(count)?;
    if count > 0 {
        it.pointer(displacements)?;
    }
    Some(count as usize)
}

/// The number of an array's dimensions, and their order.
fn dimensions(it: &mut Judge, ndims: Parameter, order: Parameter) -> Option<usize> {
    it.one_of(order, it.int(order), &it.args.abi.predefined.orders);
    it.positive(ndims, it.int(ndims)).map(|ndims| ndims as usize)
}

fn subarray(it: &mut Judge, [ndims, order]: [Parameter; 2], arrays: [ArrayParameter; 3]) -> Option<()> {
    let ndims = dimensions(it, ndims, order)?;
    let [sizes, subsizes, starts] = arrays.map(|array| it.counts(array, ndims));
    let (sizes, subsizes, starts) = (sizes?, subsizes?, starts?);
    for axis in 0..ndims {
        let size = it.positive(sizes.subject(axis), sizes.number(axis))?;
        let subsize = it.positive(subsizes.subject(axis), subsizes.number(axis))?;
        it.within(subsizes.subject(axis), subsize, 1..=size)?;
        it.within(starts.subject(axis), starts.number(axis), 0..=size - subsize)?;
    }
    Some(())
}

fn distributed(
    it: &mut Judge,
    [size, rank, ndims, order]: [Parameter; 4],
    arrays: [ArrayParameter; 4],
) -> Option<()> {
    let [block, cyclic, none, default] = it.args.abi.predefined.distributions;
    let processes = it.within(size, it.int(size), 1..=i64::MAX)?;
    it.rank_among(rank, it.int(rank), processes as u32);
    let ndims = dimensions(it, ndims, order)?;
    let [gsizes, distribs, dargs, psizes] = arrays.map(|array| it.array(array, ndims));
    let (gsizes, distribs, dargs, psizes) = (gsizes?, distribs?, dargs?, psizes?);
    for axis in 0..ndims {
        let gsize = it.positive(gsizes.subject(axis), gsizes.number(axis))?;
        let psize = it.within(psizes.subject(axis), psizes.number(axis), 1..=processes)?;
        let distribution =
            it.one_of(distribs.subject(axis), distribs.number(axis), &[block, cyclic, none])?;
        if distribution != none.into() && dargs.number(axis) != default.into() {
            // One round of blocks must cover a dimension that is not dealt out in cycles.
            let least = if distribution == block.into() { (gsize - 1) / psize + 1 } else { 1 };
            it.within(dargs.subject(axis), dargs.number(axis), least..=i64::MAX)?;
        }
    }
    let grid = psizes.numbers().fold(1, i64::saturating_mul);
    if grid != processes {
        return it.invalid(
            size,
            Given::Number(processes),
            Flaw::OtherProcessCount(grid as u64, processes as u64),
        );
    }
    Some(())
}

/// The packed side of `MPI_Pack` or `MPI_Unpack`, which must have room for the items from `position` on.
fn packed(
    it: &mut Judge,
    [count, datatype]: [Parameter; 2],
    [buffer, size]: [Parameter; 2],
    position: ArrayParameter,
) -> Option<()> {
    let (room, start) = (it.count(size)?, it.array(position, 1)?.number(0));
    let start = it.not_negative(position.pointer, start)?;
    let items = it.items(count, datatype)?;
    let bytes = Some(it.bytes(items).0).filter(|&bytes| bytes > 0)?;
    it.pointer(buffer)?;
    // Some MPIs unpack as much as there is.
    let needed = start.saturating_add(bytes).min(i64::MAX as u64) as i64;
    let is_packing = it.function.base() == Function::Pack;
    it.strictly_if(is_packing, |it| it.within(size, room as i64, needed..=i64::MAX)).map(drop)
}

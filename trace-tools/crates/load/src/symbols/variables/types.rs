//! The sizes of DWARF's types, and the scalars in them. A type whose size only the running program knows has none.

use std::ops::Range;

use addr2line::gimli::{self, AttributeValue, DwAt, UnitOffset};
use trace_format::{Bytes, Scalar, ScalarEncoding};

use super::{Entry, Unit};
use crate::symbols::binary::is_fortran;

/// References between entries are followed so far. A damaged file may have a circle of them.
const DEEPEST: usize = 32;

fn value<'a>(entry: &Entry<'a>, name: DwAt) -> Option<AttributeValue<super::Slice<'a>>> {
    entry.attr_value(name)
}

fn reference(entry: &Entry<'_>, name: DwAt) -> Option<UnitOffset> {
    match value(entry, name)? {
        AttributeValue::UnitRef(offset) => Some(offset),
        _ => None,
    }
}

fn name<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> Option<String> {
    Some(unit.attr_string(value(entry, gimli::DW_AT_name)?).ok()?.to_string_lossy().into_owned())
}

pub(super) struct Declaration {
    pub name: String,
    pub of_type: UnitOffset,
    pub line: Option<u64>,
}

/// How a variable is declared. An inlined copy or a definition may leave them to an earlier entry.
pub(super) fn declaration(unit: Unit<'_, '_>, variable: UnitOffset) -> Option<Declaration> {
    let earlier = |entry: &Entry<'_>| {
        reference(entry, gimli::DW_AT_abstract_origin).or(reference(entry, gimli::DW_AT_specification))
    };
    let entries = || {
        std::iter::successors(unit.entry(variable).ok(), |entry| unit.entry(earlier(entry)?).ok())
            .take(DEEPEST)
    };
    Some(Declaration {
        name: entries().find_map(|it| name(unit, &it))?,
        of_type: entries().find_map(|it| reference(&it, gimli::DW_AT_type))?,
        line: entries().find_map(|it| value(&it, gimli::DW_AT_decl_line)?.udata_value()),
    })
}

/// A type without its other names and qualifiers.
fn plain<'a>(unit: Unit<'_, 'a>, mut of_type: UnitOffset) -> Option<Entry<'a>> {
    for _ in 0..DEEPEST {
        let entry = unit.unit.entry(of_type).ok()?;
        match entry.tag() {
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_atomic_type => {
                of_type = reference(&entry, gimli::DW_AT_type)?;
            }
            _ => return Some(entry),
        }
    }
    None
}

/// What `read` makes of each child of an entry that has this tag.
fn children<'a, T>(
    unit: Unit<'_, 'a>,
    (parent, tag): (UnitOffset, gimli::DwTag),
    read: impl Fn(&Entry<'a>) -> T,
) -> Option<Vec<T>> {
    let mut tree = unit.entries_tree(Some(parent)).ok()?;
    let (mut children, mut all) = (tree.root().ok()?.children(), Vec::new());
    while let Some(child) = children.next().ok()? {
        all.extend((child.entry().tag() == tag).then(|| read(child.entry())));
    }
    Some(all)
}

/// The number of elements in one dimension of an array.
fn length(unit: Unit<'_, '_>, dimension: &Entry<'_>) -> Option<u64> {
    let bound = |value| match value {
        AttributeValue::Sdata(number) => Some(number),
        other => other.udata_value().map(|number| number as i64),
    };
    if let Some(count) = value(dimension, gimli::DW_AT_count) {
        return count.udata_value();
    }
    let first = match value(dimension, gimli::DW_AT_lower_bound) {
        Some(given) => bound(given)?,
        None => match value(&unit.entry(UnitOffset(unit.header.header_size())).ok()?, gimli::DW_AT_language)?
        {
            AttributeValue::Language(language) => is_fortran(language).into(),
            _ => return None,
        },
    };
    bound(value(dimension, gimli::DW_AT_upper_bound)?)?.checked_sub(first)?.checked_add(1)?.try_into().ok()
}

/// The members of a structure that begin at a whole byte, each with its offset and type.
fn members(unit: Unit<'_, '_>, structure: UnitOffset) -> Option<Vec<(u64, UnitOffset)>> {
    let member = |entry: &Entry<'_>| {
        let offset = value(entry, gimli::DW_AT_data_member_location)?.udata_value()?;
        value(entry, gimli::DW_AT_bit_size)
            .is_none()
            .then_some((offset, reference(entry, gimli::DW_AT_type)?))
    };
    Some(children(unit, (structure, gimli::DW_TAG_member), member)?.into_iter().flatten().collect())
}

pub(super) fn size(unit: Unit<'_, '_>, of_type: UnitOffset) -> Option<u64> {
    size_at_depth(unit, of_type, 0)
}

fn size_at_depth(unit: Unit<'_, '_>, of_type: UnitOffset, depth: usize) -> Option<u64> {
    let entry = plain(unit, of_type).filter(|_| depth < DEEPEST)?;
    let stated = || value(&entry, gimli::DW_AT_byte_size)?.udata_value();
    match entry.tag() {
        // The place of a Fortran pointer or allocatable is that of its descriptor.
        _ if value(&entry, gimli::DW_AT_data_location).is_some() => None,
        gimli::DW_TAG_array_type => {
            let element = size_at_depth(unit, reference(&entry, gimli::DW_AT_type)?, depth + 1)?;
            let lengths =
                children(unit, (entry.offset(), gimli::DW_TAG_subrange_type), |it| length(unit, it))?;
            let elements = lengths.into_iter().reduce(|all, length| all?.checked_mul(length?))??;
            element.checked_mul(elements)
        }
        gimli::DW_TAG_structure_type => {
            // A flexible array begins at the end, and an initialiser can make it any length.
            let (size, members) = (stated()?, members(unit, entry.offset())?);
            members.last().is_none_or(|&(offset, _)| offset < size).then_some(size)
        }
        gimli::DW_TAG_pointer_type => stated().or(Some(unit.encoding().address_size.into())),
        _ => stated(),
    }
}

/// The one scalar type that a variable has for these `bytes` of it. A union has none, nor do several members of a
/// structure. Bytes and characters count as none, since programs keep any data in them.
pub(super) fn scalar_at(unit: Unit<'_, '_>, mut of_type: UnitOffset, bytes: Range<i64>) -> Option<Scalar> {
    let (mut start, length) = (u64::try_from(bytes.start).ok()?, bytes.end.abs_diff(bytes.start));
    for _ in 0..DEEPEST {
        let entry = plain(unit, of_type)?;
        let (name, encoding) = match entry.tag() {
            gimli::DW_TAG_array_type => {
                of_type = reference(&entry, gimli::DW_AT_type)?;
                start = start.checked_rem(size(unit, of_type)?)?;
                continue;
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => {
                let earlier =
                    members(unit, entry.offset())?.into_iter().filter(|&(offset, _)| offset <= start);
                let (offset, member) = earlier.max()?;
                (start, of_type) = (start - offset, member);
                (start.checked_add(length)? <= size(unit, member)?).then_some(())?;
                continue;
            }
            gimli::DW_TAG_pointer_type => ("pointer".into(), ScalarEncoding::Integer),
            gimli::DW_TAG_enumeration_type => ("enum".into(), ScalarEncoding::Integer),
            gimli::DW_TAG_base_type => (name(unit, &entry)?, encoding(&entry)?),
            _ => return None,
        };
        return size(unit, of_type).filter(|&size| size > 1).map(|size| Scalar {
            name,
            encoding,
            size: Bytes(size),
        });
    }
    None
}

fn encoding(base_type: &Entry<'_>) -> Option<ScalarEncoding> {
    let AttributeValue::Encoding(encoding) = value(base_type, gimli::DW_AT_encoding)? else { return None };
    Some(match encoding {
        gimli::DW_ATE_signed => ScalarEncoding::Signed,
        gimli::DW_ATE_unsigned => ScalarEncoding::Unsigned,
        gimli::DW_ATE_boolean => ScalarEncoding::Logical,
        gimli::DW_ATE_float => ScalarEncoding::Real,
        gimli::DW_ATE_complex_float => ScalarEncoding::Complex,
        _ => return None,
    })
}

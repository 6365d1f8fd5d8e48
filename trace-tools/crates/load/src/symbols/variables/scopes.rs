//! Where the variables of one compilation unit lie, and during which instructions.

use std::ops::Range;

use addr2line::gimli::{self, AttributeValue, Operation, Register, UnitOffset};
use trace_format::Storage;

use super::{Entry, Slice, Sought, Unit};

/// Scopes are followed so deep.
const DEEPEST: u32 = 200;

/// What a variable's place is counted from. The stack pointer is not among these: compilers describe places as if
/// it did not move while the arguments of a call are pushed.
#[derive(Clone, Copy, PartialEq)]
enum Base {
    Module,
    FrameAddress,
    FramePointer,
}

struct Placed {
    entry: UnitOffset,
    base: Base,
    offset: i64,
    /// The scope throughout which it is there, if it stays in one place.
    scope: Option<usize>,
    function: Option<usize>,
}

/// A function with code of its own.
struct Function {
    scope: usize,
    /// Its variables on the stack, with those of the functions inlined into it.
    locals: Vec<Placed>,
}

/// What surrounds an entry.
#[derive(Clone, Copy, Default)]
struct Context {
    scope: Option<usize>,
    function: Option<usize>,
    frame_base: Option<Base>,
    depth: u32,
}

/// A variable that begins no later than a buffer.
pub(super) struct Candidate {
    pub entry: UnitOffset,
    /// Where it begins, counted from the buffer.
    pub start: i64,
    /// Whether it is known to be there during the call.
    pub is_live: bool,
    pub is_callers_own: bool,
}

pub(super) struct Scopes {
    frame_pointer: Register,
    /// Whether a place on the stack can be taken for that of the variable which is declared there.
    trusts_stack: bool,
    /// The instructions of each scope.
    code: Vec<Vec<Range<u64>>>,
    functions: Vec<Function>,
    statics: Vec<Placed>,
}

pub(super) fn addresses(ranges: gimli::Result<gimli::RangeIter<Slice<'_>>>) -> Vec<Range<u64>> {
    let Ok(mut ranges) = ranges else { return Vec::new() };
    let all = std::iter::from_fn(|| ranges.next().ok()?).map(|range| range.begin..range.end);
    // The linker leaves the code that it has dropped at address 0.
    all.filter(|range| range.start > 0 && !range.is_empty()).collect()
}

/// An optimiser lets a temporary without a name use the place of a variable that is not needed yet. C++ and Fortran
/// pass such temporaries by reference, and only GCC records whether it has optimised.
fn trusts_stack<'a>(unit: Unit<'_, 'a>, root: &Entry<'a>) -> Option<bool> {
    use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
    if let AttributeValue::Language(DW_LANG_C | DW_LANG_C89 | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17) =
        root.attr_value(gimli::DW_AT_language)?
    {
        return Some(true);
    }
    let producer = unit.attr_string(root.attr_value(gimli::DW_AT_producer)?).ok()?.to_string_lossy();
    let level = producer.split(' ').rfind(|option| option.starts_with("-O"));
    Some(producer.starts_with("GNU ") && producer.contains(" -g") && level.is_none_or(|level| level == "-O0"))
}

/// The one operation of an expression.
fn sole_operation<'a>(
    unit: Unit<'_, 'a>,
    expression: gimli::Expression<Slice<'a>>,
) -> Option<Operation<Slice<'a>>> {
    let mut operations = expression.operations(unit.encoding());
    let first = operations.next().ok()??;
    operations.next().ok()?.is_none().then_some(first)
}

impl Scopes {
    pub fn read(unit: Unit<'_, '_>, frame_pointer: Register) -> Option<Self> {
        let mut tree = unit.entries_tree(None).ok()?;
        let root = tree.root().ok()?;
        let trusts_stack = trusts_stack(unit, root.entry()).unwrap_or(false);
        let (code, functions, statics) = Default::default();
        let mut scopes = Self { frame_pointer, trusts_stack, code, functions, statics };
        scopes.read_children(unit, root, Context::default())?;
        Some(scopes)
    }

    /// The members of a Fortran common block are left out, since a buffer may run from one into the next.
    fn read_children<'a>(
        &mut self,
        unit: Unit<'_, 'a>,
        parent: gimli::EntriesTreeNode<'_, '_, Slice<'a>>,
        context: Context,
    ) -> Option<()> {
        let mut children = (context.depth < DEEPEST).then(|| parent.children())?;
        while let Some(child) = children.next().ok()? {
            let (entry, mut inner) = (child.entry(), Context { depth: context.depth + 1, ..context });
            match entry.tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    self.add_variable(unit, entry, context);
                    continue;
                }
                gimli::DW_TAG_namespace | gimli::DW_TAG_module => {}
                gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine => {
                    inner.scope = Some(self.add_scope(unit, entry));
                }
                gimli::DW_TAG_subprogram => {
                    let scope = self.add_scope(unit, entry);
                    (inner.scope, inner.function) = (Some(scope), Some(self.functions.len()));
                    inner.frame_base = self.frame_base(unit, entry);
                    self.functions.push(Function { scope, locals: Vec::new() });
                }
                _ => continue,
            }
            self.read_children(unit, child, inner)?;
        }
        Some(())
    }

    fn add_scope<'a>(&mut self, unit: Unit<'_, 'a>, entry: &Entry<'a>) -> usize {
        self.code.push(addresses(unit.die_ranges(entry)));
        self.code.len() - 1
    }

    fn frame_base<'a>(&self, unit: Unit<'_, 'a>, function: &Entry<'a>) -> Option<Base> {
        match sole_operation(unit, function.attr_value(gimli::DW_AT_frame_base)?.exprloc_value()?)? {
            Operation::CallFrameCFA => Some(Base::FrameAddress),
            Operation::Register { register } if register == self.frame_pointer => Some(Base::FramePointer),
            _ => None,
        }
    }

    fn add_variable<'a>(&mut self, unit: Unit<'_, 'a>, entry: &Entry<'a>, context: Context) -> Option<()> {
        let location = entry.attr_value(gimli::DW_AT_location)?;
        if let Some(expression) = location.exprloc_value() {
            return self.add_place(unit, entry.offset(), expression, context);
        }
        let mut places = unit.attr_locations(location).ok()??;
        while let Some(place) = places.next().ok()? {
            self.add_place(unit, entry.offset(), place.data, Context { scope: None, ..context });
        }
        Some(())
    }

    fn add_place<'a>(
        &mut self,
        unit: Unit<'_, 'a>,
        entry: UnitOffset,
        expression: gimli::Expression<Slice<'a>>,
        Context { scope, function, frame_base, .. }: Context,
    ) -> Option<()> {
        let (base, offset) = match sole_operation(unit, expression)? {
            Operation::Address { address } => (Base::Module, address as i64),
            Operation::AddressIndex { index } => (Base::Module, unit.address(index).ok()? as i64),
            Operation::FrameOffset { offset } => (frame_base?, offset),
            Operation::RegisterOffset { register, offset, .. } if register == self.frame_pointer => {
                (Base::FramePointer, offset)
            }
            _ => return None,
        };
        let placed = Placed { entry, base, offset, scope, function };
        match base {
            // The linker leaves the variables that it has dropped at address 0.
            Base::Module => self.statics.extend((offset > 0).then_some(placed)),
            _ => self.functions[function?].locals.push(placed),
        }
        Some(())
    }

    fn is_within(&self, scope: usize, return_address: u64) -> bool {
        self.code[scope].iter().any(|code| code.contains(&return_address.wrapping_sub(1)))
    }

    fn function_at(&self, return_address: u64) -> Option<usize> {
        self.functions.iter().position(|function| self.is_within(function.scope, return_address))
    }

    /// The variables of the buffer's frame, or the static ones, that begin no later than it does.
    pub fn candidates(&self, sought: &Sought) -> Vec<Candidate> {
        let candidate = |placed: &Placed, buffer: Option<i64>, is_live, is_callers_own| {
            let start = placed.offset.checked_sub(buffer?).filter(|&start| start <= 0)?;
            Some(Candidate { entry: placed.entry, start, is_live, is_callers_own })
        };
        match sought.storage {
            Storage::Static(address) => {
                let caller = sought.call.and_then(|call| self.function_at(call));
                let is_own = |placed: &Placed| caller.is_some() && placed.function == caller;
                self.statics
                    .iter()
                    .filter_map(|it| candidate(it, Some(address as i64), true, is_own(it)))
                    .collect()
            }
            Storage::Stack { return_address, from_frame_address, from_frame_pointer } => {
                let function = self.function_at(return_address).filter(|_| self.trusts_stack);
                let local = |placed: &Placed| {
                    let buffer = if placed.base == Base::FrameAddress {
                        Some(from_frame_address)
                    } else {
                        from_frame_pointer
                    };
                    let is_live = placed.scope.is_some_and(|scope| self.is_within(scope, return_address));
                    candidate(placed, buffer, is_live, sought.call == Some(return_address))
                };
                function
                    .iter()
                    .flat_map(|&function| &self.functions[function].locals)
                    .filter_map(local)
                    .collect()
            }
        }
    }
}

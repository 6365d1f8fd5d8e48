//! The regions that a thread opens before it records.

use std::cell::{Cell, RefCell};

use trace_format::Parameter;

use super::Label;

/// A label that is kept.
enum Kept {
    Named(Vec<u8>),
    Function(usize),
}

impl Kept {
    fn borrow(&self) -> Label<'_> {
        match self {
            Self::Named(name) => Label::Named(name),
            Self::Function(address) => Label::Function(*address),
        }
    }
}

/// Runs `work` on the open ones. They may be gone as the thread ends, or in use if the allocator is
/// instrumented too.
fn with_open(work: impl FnOnce(&mut Vec<(Kept, Option<Parameter>)>)) {
    thread_local! {
        static OPEN: RefCell<Vec<(Kept, Option<Parameter>)>> = const { RefCell::new(Vec::new()) };
        static BUSY: Cell<bool> = const { Cell::new(false) };
    }
    if !BUSY.replace(true) {
        let _ = OPEN.try_with(|open| work(&mut open.borrow_mut()));
        BUSY.set(false);
    }
}

/// Opens a region on a thread that does not record.
pub fn begin(label: Label<'_>, parameter: Option<Parameter>) {
    with_open(|open| match label {
        Label::Named(name) => open.push((Kept::Named(name.into()), parameter)),
        Label::Function(address) => open.push((Kept::Function(address), parameter)),
    });
}

/// Closes one, and any that were left open within it.
pub fn end(label: Label<'_>) {
    with_open(|open| {
        open.truncate(open.iter().rposition(|(kept, _)| kept.borrow() == label).unwrap_or(open.len()));
    });
}

/// Hands those that are still open to `adopt`, outermost first.
pub(super) fn hand_over(mut adopt: impl FnMut(Label<'_>, Option<Parameter>)) {
    with_open(|open| open.drain(..).for_each(|(label, parameter)| adopt(label.borrow(), parameter)));
}

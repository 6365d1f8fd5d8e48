//! Which reductions go with which datatypes.

use trace_format::{Flaw, Given, Gravity, HandleKind, ReduceOp};

use super::handles::KnownType;
use super::judge::{Judge, Subject};
use crate::abi::{Parameter, TypeClass};
use crate::handles::Content;

/// How grave it is to apply a predefined operation to a class of datatypes, unless the standard allows it.
fn misfit(op: ReduceOp, class: TypeClass) -> Option<Gravity> {
    use ReduceOp::*;
    use TypeClass::*;
    match (op, class) {
        (Replace | NoOp, _)
        | (Minloc | Maxloc, Pair)
        | (Max | Min | Sum | Prod, CInteger | FortranInteger | MultiLanguage | FloatingPoint)
        | (Sum | Prod, Complex)
        | (Land | Lor | Lxor, CInteger | Logical)
        | (Band | Bor | Bxor, CInteger | FortranInteger | MultiLanguage | Byte) => Option::None,
        (Minloc | Maxloc, _) => Some(Gravity::Invalid),
        // Open MPI or MPICH takes these for numbers, or for truth values.
        (_, Character | Byte) | (Land | Lor | Lxor, FortranInteger | MultiLanguage | FloatingPoint) => {
            Some(Gravity::Unportable)
        }
        _ => Some(Gravity::Invalid),
    }
}

impl Judge<'_> {
    fn operation(&mut self, op: Parameter) -> Option<ReduceOp> {
        let handle = self.args.handle_of(op, HandleKind::Op);
        match self.args.abi.reduction(handle) {
            ReduceOp::User => self.made(op.into(), HandleKind::Op, handle).map(|_| ReduceOp::User),
            predefined => Some(predefined),
        }
    }

    fn unfit_operation(&mut self, op: Parameter, gravity: Gravity, flaw: Flaw) -> Option<()> {
        let handle = self.args.handle_of(op, HandleKind::Op);
        let value = self.args.abi.reduction(handle).name().map_or(Given::Bits(handle.bits()), Given::Named);
        self.note(Subject::from(op).breach(gravity, value, flaw))
    }

    /// Demands that a predefined operation suits the basic type of a datatype.
    fn suits(&mut self, op: Parameter, reduction: ReduceOp, datatype: KnownType) -> Option<()> {
        let Content::Only(basic) = datatype.traits.content else { return None };
        self.unfit_operation(op, misfit(reduction, basic.class)?, Flaw::UnsuitedTo(Some(basic.name.into())))
    }

    /// The operation of a collective, for a datatype if that is known.
    pub(super) fn reduction(&mut self, op: Parameter, datatype: Option<KnownType>) -> Option<()> {
        match (self.operation(op)?, datatype) {
            (ReduceOp::Replace | ReduceOp::NoOp, _) => {
                self.unfit_operation(op, Gravity::Invalid, Flaw::NotForThisCall)
            }
            (ReduceOp::User, _) | (_, None) => Some(()),
            (reduction, Some(datatype)) if datatype.basic.is_some() => self.suits(op, reduction, datatype),
            (_, Some(datatype)) if datatype.traits.content == Content::Unknown => Some(()),
            _ => self.unfit_operation(op, Gravity::Unportable, Flaw::UnsuitedTo(None)),
        }
    }

    /// The operation of a one-sided call, which can do nothing only if the call `fetches`.
    pub(super) fn accumulation(
        &mut self,
        op: Parameter,
        datatype: Option<KnownType>,
        fetches: bool,
    ) -> Option<()> {
        match (self.operation(op)?, datatype) {
            (ReduceOp::User, _) => self.unfit_operation(op, Gravity::Invalid, Flaw::NotPredefined),
            (ReduceOp::NoOp, _) if !fetches => {
                self.unfit_operation(op, Gravity::Invalid, Flaw::NotForThisCall)
            }
            (_, Some(datatype)) if datatype.traits.content == Content::Mixed => {
                self.invalid(datatype.subject, datatype.value(), Flaw::MixedElements)
            }
            (reduction, datatype) => self.suits(op, reduction, datatype?),
        }
    }

    pub(super) fn is_no_op(&self, op: Parameter) -> bool {
        self.args.abi.reduction(self.args.handle_of(op, HandleKind::Op)) == ReduceOp::NoOp
    }
}

//! Variables and the names of functions, linked across files.

use clang_sys::*;

use super::Parser;
use super::clang::Cursor;
use crate::ir::{Class, Expr, Op, Storage, Symbol, SymbolId, Type, Var, VarId};

/// What a declaration evaluates when control reaches it.
#[derive(Default)]
pub(super) struct Declared<'u> {
    pub sizes: Vec<Expr>,
    /// The initialiser, and the assignment that it amounts to.
    pub initialiser: Option<(Cursor<'u>, Expr)>,
}

impl<'u> Parser<'_, 'u> {
    pub(super) fn var(&mut self, declaration: Cursor<'u>) -> VarId {
        let key = declaration.canonical();
        if let Some(&known) = self.vars.get(&key) {
            return known;
        }
        let name = declaration.name();
        let storage = match declaration.linkage() {
            CXLinkage_External => Storage::External,
            CXLinkage_Internal => Storage::Internal,
            _ if declaration.storage() == CX_SC_Static => Storage::Internal,
            _ => Storage::Automatic,
        };
        let fresh = VarId::new(self.program.vars.len());
        let id = match storage {
            Storage::External => *self.linker.vars.entry(name.clone()).or_insert(fresh),
            _ => fresh,
        };
        if id == fresh {
            let ty = if is_decayed(declaration) {
                self.decayed(declaration.ty())
            } else {
                self.ty(declaration.ty())
            };
            self.program.vars.push(Var {
                name,
                ty,
                storage,
                defined: false,
                address_taken: false,
                assigned: false,
                constant: None,
                uninitialised: None,
            });
        }
        // Another file may have declared it with an incomplete type.
        if id != fresh && self.program.vars[id.index()].ty.size == u32::MAX {
            self.program.vars[id.index()].ty = self.ty(declaration.ty());
        }
        self.vars.insert(key, id);
        id
    }

    pub(super) fn symbol(&mut self, declaration: Cursor<'u>) -> SymbolId {
        let key = declaration.canonical();
        if let Some(&known) = self.symbols.get(&key) {
            return known;
        }
        let name = declaration.name();
        let external = declaration.linkage() != CXLinkage_Internal;
        let fresh = SymbolId::new(self.program.symbols.len());
        let id = if external { *self.linker.symbols.entry(name.clone()).or_insert(fresh) } else { fresh };
        if id == fresh {
            let parameters = declaration.parameters();
            self.program.symbols.push(Symbol {
                in_system_header: declaration.location().in_system_header() || name.starts_with("__"),
                array_parameters: parameters.iter().map(|parameter| parameter.ty().is_array()).collect(),
                name,
                definitions: Vec::new(),
                external,
                runs_unasked: false,
                never_returns: false,
            });
        }
        self.symbols.insert(key, id);
        id
    }

    pub(super) fn has_attribute(&self, declaration: Cursor<'u>, names: &[&str]) -> bool {
        let mut attributes =
            declaration.children().into_iter().filter(|c| c.kind() == CXCursor_UnexposedAttr);
        attributes
            .any(|attribute| names.contains(&self.unit.token_at(attribute.location()).trim_matches('_')))
    }

    /// Whether the linker takes it for something that has another name in C.
    pub(super) fn is_alias(&self, declaration: Cursor<'u>) -> bool {
        self.has_attribute(declaration, &["alias", "ifunc", "weakref"])
            || declaration.children().iter().any(|child| child.kind() == CXCursor_AsmLabelAttr)
    }

    /// A global or a static local.
    pub(super) fn static_variable(&mut self, declaration: Cursor<'u>) {
        let id = self.var(declaration);
        let initialiser = initialiser(declaration).map(|value| self.expression(value));
        let var = &mut self.program.vars[id.index()];
        let first_definition = !var.defined;
        var.defined |= declaration.storage() != CX_SC_Extern || initialiser.is_some();
        let Some(value) = initialiser else { return };
        var.constant = match &value.op {
            Op::Constant(constant) if declaration.ty().is_const() && first_definition => constant.clone(),
            _ => None,
        };
        let assignment = self.initialisation(id, value);
        self.program.initialisers.push(assignment);
    }

    /// Any declaration inside a function.
    pub(super) fn local(&mut self, declaration: Cursor<'u>) -> Declared<'u> {
        let mut declared = Declared::default();
        let kind = declaration.kind();
        if ![CXCursor_VarDecl, CXCursor_ParmDecl, CXCursor_TypedefDecl].contains(&kind) {
            return declared;
        }
        let value = initialiser(declaration);
        // Some versions of clang fold the size of an array that is variable to GCC.
        if declaration.ty().is_variable() || declaration.ty().is_array() {
            let sizes = declaration.operands().into_iter().filter(|&size| Some(size) != value);
            let sizes =
                sizes.map(|size| self.expression(size)).filter(|size| !matches!(size.op, Op::Constant(_)));
            declared.sizes = sizes.map(Expr::required).collect();
        }
        if kind != CXCursor_VarDecl {
            return declared;
        }
        if self.has_attribute(declaration, &["cleanup"]) {
            self.obstacle(declaration, "the cleanup attribute");
        }
        let id = self.var(declaration);
        self.body.names.push(id);
        if self.program.vars[id.index()].storage != Storage::Automatic {
            self.static_variable(declaration);
        } else if let Some(value) = value {
            let expression = self.expression(value);
            declared.initialiser = Some((value, self.initialisation(id, expression)));
        } else if self.program.vars[id.index()].ty.is_scalar() {
            self.program.vars[id.index()].uninitialised = self.end_of_declarator(declaration);
        }
        declared
    }

    fn initialisation(&self, id: VarId, value: Expr) -> Expr {
        let target = Expr::new(Op::Var(id), self.program.vars[id.index()].ty);
        Expr::new(Op::Assign(Box::new([target, value]), None), Type::VOID)
    }

    /// Notes that the variable behind an lvalue is assigned to, or has its address taken.
    pub(super) fn touch(&mut self, lvalue: &Expr, address_taken: bool) {
        match &lvalue.op {
            Op::Var(id) => {
                let var = &mut self.program.vars[id.index()];
                var.address_taken |= address_taken;
                var.assigned = true;
            }
            Op::Part(whole, _) => self.touch(whole, true),
            Op::Member(whole, _) if matches!(whole.ty.class, Class::Record(_)) => {
                self.touch(whole, address_taken)
            }
            _ => {}
        }
    }
}

/// The other expressions under a declaration are sizes of arrays and operands of `typeof`.
pub(super) fn initialiser(declaration: Cursor<'_>) -> Option<Cursor<'_>> {
    let last = declaration.operands().pop().filter(|_| declaration.kind() == CXCursor_VarDecl)?;
    let is_size = declaration.ty().is_array() && (CXType_Bool..=CXType_Int128).contains(&last.ty().kind());
    (last.end() == declaration.end() && !is_size).then_some(last)
}

/// Whether it is a pointer that libclang reports as an array: a parameter, or a `typeof` of one.
fn is_decayed(declaration: Cursor<'_>) -> bool {
    declaration.kind() == CXCursor_ParmDecl
        || declaration.ty().is_array()
            && declaration.operands().iter().any(|operand| {
                let named =
                    if operand.kind() == CXCursor_ParenExpr { operand.operands().pop() } else { None };
                named.is_some_and(|named| {
                    named.ty().is_array() && named.referenced().kind() == CXCursor_ParmDecl
                })
            })
}

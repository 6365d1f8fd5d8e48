//! Types, structs and their fields.

use clang_sys::*;

use super::Parser;
use super::clang::{CType, Cursor};
use crate::ir::{Class, Field, FieldId, RecordId, Type};

impl<'u> Parser<'_, 'u> {
    pub(super) fn ty(&mut self, ty: CType<'u>) -> Type {
        let class = match ty.kind() {
            CXType_Void | CXType_Invalid => return Type::VOID,
            CXType_FunctionProto | CXType_FunctionNoProto => return Type { class: Class::Function, size: 0 },
            CXType_Bool..=CXType_Int128 | CXType_Enum => Class::Integer,
            CXType_Float | CXType_Double | CXType_LongDouble | CXType_Float128 | CXType_Complex => {
                Class::Float
            }
            CXType_Pointer => Class::Pointer,
            CXType_Atomic if ty.name().ends_with("*)") || ty.name().contains("(*)") => Class::Pointer,
            CXType_Record => Class::Record(self.record(ty)),
            _ if ty.is_array() => Class::Array,
            _ => Class::Other,
        };
        Type { class, size: ty.size().unwrap_or(u32::MAX) }
    }

    /// The type of a value. libclang reports a parameter declared as an array, and what is computed
    /// from it, as an array.
    pub(super) fn decayed(&mut self, ty: CType<'u>) -> Type {
        Some(self.ty(ty)).filter(|ty| !ty.is_address()).unwrap_or(Type::POINTER)
    }

    /// Structs with the same layout are the same, in whichever file they are declared.
    fn record(&mut self, ty: CType<'u>) -> RecordId {
        let declaration = ty.declaration();
        if let Some(&known) = self.records.get(&declaration) {
            return known;
        }
        let members = ty.fields();
        let is_union = declaration.kind() == CXCursor_UnionDecl;
        let mut layout = format!("{is_union} {:?}", ty.size());
        let mut described = Vec::new();
        for member in &members {
            let element = std::iter::successors(Some(member.ty()), |ty| ty.inner().filter(|_| ty.is_array()));
            let inner = element.last().filter(|ty| ty.kind() == CXType_Record).map(|ty| self.record(ty));
            let (name, ty) = (member.name(), self.ty(member.ty()));
            layout += &format!(" {name} {} {ty:?} {inner:?}", member.field_offset());
            described.push((name, ty, inner));
        }
        if is_union {
            let bytes = Type { class: Class::Other, size: ty.size().unwrap_or(u32::MAX) };
            described = vec![(String::new(), bytes, None)];
        }
        let program = &mut *self.program;
        let record = *self.linker.records.entry(layout).or_insert_with(|| {
            let record = RecordId::new(program.records.len());
            let first = program.fields.len();
            program.fields.extend(described.into_iter().map(|(name, ty, inner)| Field {
                record,
                name,
                ty,
                inner,
            }));
            program.records.push((first..program.fields.len()).map(FieldId::new).collect());
            record
        });
        self.fields.extend(members.into_iter().zip(program.records[record.index()].iter().copied().cycle()));
        self.records.insert(declaration, record);
        record
    }

    pub(super) fn field(&mut self, declaration: Cursor<'u>) -> Option<FieldId> {
        if !self.fields.contains_key(&declaration) {
            self.ty(declaration.parent().ty());
        }
        self.fields.get(&declaration).copied()
    }
}

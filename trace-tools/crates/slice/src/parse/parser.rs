//! What reading one translation unit keeps.

use rustc_hash::FxHashMap;

use super::clang::{Cursor, File, Unit};
use crate::ir::{FieldId, FileId, Program, RecordId, Statement, SymbolId, VarId};

/// What the translation units share, by name.
#[derive(Default)]
pub(super) struct Linker {
    pub vars: FxHashMap<String, VarId>,
    pub symbols: FxHashMap<String, SymbolId>,
    /// By the names, offsets and sizes of the fields.
    pub records: FxHashMap<String, RecordId>,
}

/// Reads one translation unit.
pub(super) struct Parser<'p, 'u> {
    pub program: &'p mut Program,
    pub linker: &'p mut Linker,
    pub unit: &'u Unit,
    pub main_file: FileId,
    pub files: FxHashMap<File, FileId>,
    pub vars: FxHashMap<Cursor<'u>, VarId>,
    pub symbols: FxHashMap<Cursor<'u>, SymbolId>,
    pub records: FxHashMap<Cursor<'u>, RecordId>,
    pub fields: FxHashMap<Cursor<'u>, FieldId>,
    pub body: Body,
    /// The statements that come before the next loop in its block.
    pub lead_up: Vec<Cursor<'u>>,
}

/// The function being read.
#[derive(Default)]
pub(super) struct Body {
    pub statements: Vec<Statement>,
    pub open: Vec<usize>,
    pub labels: Vec<(String, usize)>,
    pub gotos: Vec<(String, usize)>,
    /// Inside an OpenMP construct.
    pub unordered: bool,
    /// The parameters and locals so far, which a pragma may name.
    pub names: Vec<VarId>,
    /// Control goes where the tree does not show: a computed goto, or a jump out of an expression.
    pub tangled: bool,
}

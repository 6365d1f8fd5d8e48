//! Turns libclang's syntax trees into one `Program`.

// libclang's constants keep their C names.
#![allow(non_upper_case_globals)]

mod clang;
mod cuts;
mod declarations;
mod expressions;
mod jumbles;
mod parser;
mod passes;
mod sizes;
mod spelling;
mod statements;
mod types;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clang_sys::*;
use rustc_hash::FxHashMap;

pub use self::clang::load_library;
use self::clang::{Cursor, File, Unit};
use crate::compiler::Compiler;
use crate::ir::{FileId, Op, Program};
use crate::lower::MPI_CONSTANTS;
use crate::project::{Input, resolve_folder};
use crate::text::Source;
use parser::{Linker, Parser};

/// The program, whose first files are the inputs in order, and the user's headers that it includes.
pub fn parse(inputs: &[Input], compiler: &Compiler) -> Result<(Program, BTreeSet<PathBuf>)> {
    let mut program = Program::default();
    let mut linker = Linker::default();
    let mut headers = BTreeSet::new();
    for input in inputs {
        let bytes = fs::read(&input.path).with_context(|| format!("cannot read {}", input.path.display()))?;
        program.files.push(Source::new(input.path.clone(), bytes));
    }
    for (index, input) in inputs.iter().enumerate() {
        let arguments = compiler.libclang_arguments(input)?;
        let unit = Unit::parse(&input.path, &arguments)?;
        let included = unit.own_files();
        // One text cannot be cut in two ways.
        for path in included.iter().skip(1).flat_map(|path| resolve_folder(path)) {
            if let Some(other) = inputs.iter().find(|other| other.path == path) {
                program.obstacles.push(format!(
                    "{} includes {}. Name only the files that are compiled",
                    input.name, other.name
                ));
            }
        }
        headers.extend(included);
        // GCC's vector intrinsics have bodies that only GCC understands. Their declarations are enough.
        let mut errors = unit.errors().into_iter();
        if let Some((_, error)) = errors.find(|(file, _)| !file.to_string_lossy().ends_with("intrin.h")) {
            program
                .obstacles
                .push(format!("your compiler accepts the program, but libclang does not: {error}"));
            continue;
        }
        Parser::new(&mut program, &mut linker, &unit, FileId::new(index)).translation_unit();
        if program.mpi_constants.is_empty() && linker.symbols.keys().any(|name| name.contains("MPI_")) {
            read_mpi_constants(&mut program, &arguments)?;
        }
    }
    // The list of headers includes the inputs themselves.
    for path in &headers {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let source = Source::new(path.clone(), bytes);
        program.passes_any_source |= spelling::passes_any_source(&source);
        program.obstacles.extend(spelling::obstacles(&source));
    }
    Ok((program, headers))
}

/// Handles are addresses in one MPI and numbers in another, so ask the header what each name becomes.
fn read_mpi_constants(program: &mut Program, arguments: &[String]) -> Result<()> {
    let file = tempfile::Builder::new().suffix(".c").tempfile()?;
    let probes = MPI_CONSTANTS.iter().map(|(name, ..)| format!("void probe_{name}(void) {{ {name}; }}\n"));
    fs::write(file.path(), format!("#include <mpi.h>\n{}", probes.collect::<String>()))?;
    let unit = Unit::parse(file.path(), arguments)?;
    let mut scratch = Program::default();
    scratch.files.push(Source::new(file.path().to_owned(), fs::read(file.path())?));
    Parser::new(&mut scratch, &mut Linker::default(), &unit, FileId::new(0)).translation_unit();
    for function in &scratch.functions {
        let probed = scratch.symbols[function.symbol.index()].name.strip_prefix("probe_");
        let name = MPI_CONSTANTS.iter().map(|&(name, ..)| name).find(|&name| Some(name) == probed);
        let value = function.statements.iter().find_map(|statement| statement.expressions.first());
        if let (Some(name), Some(Op::Constant(Some(constant)))) = (name, value.map(|value| &value.op)) {
            program.mpi_constants.push((name, constant.clone()));
        }
    }
    Ok(())
}

impl<'p, 'u> Parser<'p, 'u> {
    fn new(program: &'p mut Program, linker: &'p mut Linker, unit: &'u Unit, main_file: FileId) -> Self {
        let file = unit.cursor().end().expansion().file;
        program.files[main_file.index()].leave_out(&unit.skipped(file));
        Self {
            program,
            linker,
            unit,
            main_file,
            files: FxHashMap::from_iter([(file, main_file)]),
            vars: FxHashMap::default(),
            symbols: FxHashMap::default(),
            records: FxHashMap::default(),
            fields: FxHashMap::default(),
            body: parser::Body::default(),
            lead_up: Vec::new(),
        }
    }

    fn translation_unit(&mut self) {
        for cursor in self.unit.cursor().children().into_iter().filter(|cursor| !cursor.is_preprocessing()) {
            if let Some(span) = self.span(cursor) {
                let first = self.program.first_declarations.entry(self.main_file).or_insert(span.start);
                *first = span.start.min(*first);
            }
            match cursor.kind() {
                _ if cursor.location().in_system_header() && !self.defines_code(cursor) => {}
                _ if self.is_alias(cursor) => {
                    self.obstacle(cursor, "a second name for a function or variable")
                }
                CXCursor_FunctionDecl => self.function(cursor),
                CXCursor_VarDecl => self.static_variable(cursor),
                _ => {}
            }
        }
    }

    /// Whether a system header defines a static function that no model stands in for.
    fn defines_code(&self, cursor: Cursor<'u>) -> bool {
        cursor.linkage() == CXLinkage_Internal && !cursor.name().starts_with('_')
    }

    fn file_id(&mut self, file: File) -> FileId {
        *self.files.entry(file).or_insert_with(|| {
            let path = file.path();
            let bytes = fs::read(&path).unwrap_or_default();
            self.program.files.push(Source::new(path, bytes));
            FileId::new(self.program.files.len() - 1)
        })
    }

    fn source(&self) -> &Source {
        &self.program.files[self.main_file.index()]
    }

    fn obstacle(&mut self, cursor: Cursor<'u>, what: &str) {
        let position = cursor.location().expansion();
        let path = position.file.path();
        self.program.obstacles.push(format!(
            "{}:{}: {what} cannot be followed",
            path.display(),
            position.line
        ));
    }
}

//! Finds the line of a Fortran call that the compiler has given another statement's.
//!
//! gfortran 12 leaves some calls without a line, such as those with an `intent(out)` argument. They
//! borrow that of the construct around them: a procedure's head, or a block's first or last line.
//!
//! Two things tell the true line. The source says which statements call what the instruction calls.
//! Without the source, any code that works out the call's arguments has it, in the row of the line table
//! before the call's.

mod line_table;
mod source;
mod statements;

use std::cell::RefCell;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::Loader;
use addr2line::gimli::ReaderOffset;
use rustc_hash::FxHashMap;
use trace_format::Module;
use trace_format::model::names;

use super::instructions::{Effect, Instruction};
use super::machine_code::MachineCode;
use super::search;
use line_table::Row;
use source::Source;
use statements::Compiled;

/// What is kept between the look-ups in one binary.
pub struct FortranLines {
    roots: Vec<PathBuf>,
    module: Module,
    /// By the path that the compiler saw. One that is missing or has changed has no statements.
    sources: RefCell<FxHashMap<String, Arc<Source>>>,
}

/// The parts of a binary that are evidence.
pub struct Evidence<'a> {
    pub code: MachineCode<'a>,
    pub dwarf: &'a Loader,
}

impl FortranLines {
    pub fn new(module: &Module, roots: &[PathBuf]) -> Self {
        Self { roots: roots.into(), module: module.clone(), sources: RefCell::default() }
    }

    /// The line of the call in `function` that returns to `address`, if there is evidence for one.
    pub fn of_call(&self, evidence: &Evidence<'_>, function: &Range<u64>, address: u64) -> Option<u32> {
        let rows = evidence.rows(function)?;
        let places = (rows.iter().enumerate())
            .flat_map(|(row, it)| it.instructions.iter().enumerate().map(move |(at, it)| ((row, at), *it)));
        let (place, call) = places.clone().find(|(_, instruction)| instruction.end == address)?;
        let Effect::Call(target) = call.effect else { return None };
        let (own, procedure) = (&rows[place.0], evidence.procedure_at(address));

        let by_source = || {
            let callee = names::readable(evidence.code.callee(target).name?, true);
            let statements = self.source(own.file).calls_of(&callee, own.line);
            let is_alike =
                |it: &Instruction| it.effect == call.effect && evidence.procedure_at(it.end) == procedure;
            let alike: Vec<(usize, usize)> =
                places.clone().filter(|(_, it)| is_alike(it)).map(|it| it.0).collect();
            let compiled = |&(row, _): &(usize, usize)| Compiled {
                line: rows[row].line,
                line_before: row.checked_sub(1).map(|before| rows[before].line),
            };
            let at = alike.iter().position(|&other| other == place)?;
            statements::line_of(&Vec::from_iter(alike.iter().map(compiled)), at, &statements)
        };
        by_source().or_else(|| {
            let row = line_table::row_of_arguments(&rows, place)?;
            (evidence.procedure_at(row.instructions.last()?.end) == procedure).then_some(row.line)
        })
    }

    /// The line of a call of `callee` that is inlined, and said to be at this `line` of `file`.
    pub fn of_inlined_call(&self, callee: &str, file: &str, line: u32) -> Option<u32> {
        // With no instruction to go by, only a procedure's one call of the callee is certain.
        match &self.source(file).calls_of(callee, line)[..] {
            [only] if !only.contains(&line) => Some(*only.start()),
            _ => None,
        }
    }

    fn source(&self, file: &str) -> Arc<Source> {
        let read = || {
            let path = search::source(Path::new(file), &self.module, &self.roots)?;
            Some(Source::parse(&path, &String::from_utf8_lossy(&fs::read(&path).ok()?)))
        };
        self.sources
            .borrow_mut()
            .entry(file.into())
            .or_insert_with(|| read().unwrap_or_default().into())
            .clone()
    }
}

impl<'a> Evidence<'a> {
    fn rows(&self, function: &Range<u64>) -> Option<Vec<Row<'a>>> {
        let mut code = self.code.instructions(function.clone()).peekable();
        let mut rows = Vec::<Row<'a>>::new();
        for (start, length, place) in self.dwarf.find_location_range(function.start, function.end).ok()? {
            let end = start.saturating_add(length);
            let instructions = Vec::from_iter(std::iter::from_fn(|| code.next_if(|it| it.end <= end)));
            let (Some(file), Some(line)) = (place.file, place.line) else { continue };
            match rows.last_mut() {
                Some(last) if (last.file, last.line) == (file, line) => {
                    last.instructions.extend(instructions)
                }
                _ => rows.push(Row { file, line, instructions }),
            }
        }
        Some(rows)
    }

    /// Tells apart the procedures, and their inlined copies, that instructions ending at `end` belong to.
    fn procedure_at(&self, end: u64) -> Option<u64> {
        let innermost = self.dwarf.find_frames(end.checked_sub(1)?).ok()?.next().ok()??;
        Some(innermost.dw_die_offset?.0.into_u64())
    }
}

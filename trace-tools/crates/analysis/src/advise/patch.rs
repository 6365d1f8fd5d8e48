//! Takes needless barriers out of C, C++ and Fortran source, in memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, UNIX_EPOCH};

use regex::bytes::Regex;
use trace_load::Run;
use trace_load::symbols::Location;

use super::{Advice, Problem};

/// A source file without its needless barriers.
pub struct Edited {
    /// Where it is.
    pub path: PathBuf,
    /// What it holds.
    pub before: Vec<u8>,
    /// What it should hold.
    pub after: Vec<u8>,
}

/// Why a needless barrier stays in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The program has no line information, or the file cannot be read.
    NoSource,
    /// The file is newer than the program.
    Changed,
    /// The line does not have exactly one plain call, whose arguments have no effects.
    NotPlain,
}

/// The changes that remove the barriers of some advice.
#[derive(Default)]
pub struct Patch {
    /// The files that change.
    pub files: Vec<Edited>,
    /// The barriers that it cannot remove.
    pub left: Vec<(Arc<Location>, Obstacle)>,
}

/// Some bytes of a file, and what takes their place.
type Edit = (Range<usize>, Vec<u8>);

impl Patch {
    /// Reads the source files that the `advice` on a run names.
    pub fn of(run: &Run, advice: &Advice) -> Self {
        let lines = advice.items.iter().flat_map(|item| match &item.problem {
            Problem::NeedlessBarrier(problem) => &problem.lines[..],
            _ => &[],
        });
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        lines
            .for_each(|line| by_file.entry(line.file.as_deref().unwrap_or_default()).or_default().push(line));
        let mut patch = Self::default();
        for (file, lines) in by_file {
            let (path, mut edits) = (Path::new(file), BTreeMap::new());
            let source = read_unchanged(run, path);
            for location in lines {
                let edit = |source: &Vec<u8>| removal(path, source, location.line?);
                match source.as_ref().map_err(|&why| why).and_then(|it| edit(it).ok_or(Obstacle::NotPlain)) {
                    Ok(edit) => _ = edits.insert(edit.0.start, edit),
                    Err(obstacle) => patch.left.push((location.clone(), obstacle)),
                }
            }
            if let (Ok(before), false) = (source, edits.is_empty()) {
                let mut after = before.clone();
                edits.into_values().rev().for_each(|(range, text)| drop(after.splice(range, text)));
                patch.files.push(Edited { path: path.into(), before, after });
            }
        }
        patch
    }
}

fn read_unchanged(run: &Run, path: &Path) -> Result<Vec<u8>, Obstacle> {
    let changed = path.metadata().and_then(|file| file.modified()).map_err(|_| Obstacle::NoSource)?;
    let mut modules = run.ranks.iter().flat_map(|rank| rank.trace.definitions.modules.values());
    if !modules.any(|module| changed <= UNIX_EPOCH + Duration::from(module.modified)) {
        return Err(Obstacle::Changed);
    }
    std::fs::read(path).map_err(|_| Obstacle::NoSource)
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("a valid pattern")
}

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bMPI_Barrier\b"));
/// The argument is a name, perhaps of a member or an element.
static C_CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^MPI_Barrier\s*\((?:[\w\s.:*\[\]]|->)+\)(\s*;)?"));
static FORTRAN_CALL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\bcall +MPI_Barrier *\([\w %]+(?:\([\w ]+\))? *(?:, *(?:ierror *= *)?([\w%]+) *)?\)")
});
/// What comes before a C statement that may be left out without another taking its place.
static STATEMENT_ENDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[;{}]\s*$"));
/// What comes before one that is the body of another, or has a label.
static BODY_DUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\)|\belse|\bdo|:)\s*$"));
static C_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?ms)/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"#));

/// The edit that takes out the one barrier on a line, counted from 1.
fn removal(path: &Path, source: &[u8], line: u32) -> Option<Edit> {
    let mut lines = source.split_inclusive(|&byte| byte == b'\n');
    let start: usize = lines.by_ref().take(line.checked_sub(1)? as usize).map(<[u8]>::len).sum();
    let line = start..start + lines.next()?.len();
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08" => fortran_removal(source, line),
        "py" | "pyx" => None,
        _ => c_removal(source, line),
    }
}

/// Where the only barrier of a `line` of `code` is named.
fn only_name(code: &[u8], line: Range<usize>) -> Option<usize> {
    match Vec::from_iter(NAME.find_iter(&code[line.clone()]))[..] {
        [name] => Some(line.start + name.start()),
        _ => None,
    }
}

/// The error code keeps its value. What takes the call's place is shorter, so it fits fixed form.
fn fortran_removal(source: &[u8], line: Range<usize>) -> Option<Edit> {
    let code = source[line.clone()].split(|&byte| byte == b'!').next()?;
    only_name(code, 0..code.len())?;
    let call = FORTRAN_CALL.captures(code)?;
    let text = call.get(1).map_or(b"continue".into(), |error| [error.as_bytes(), b" = 0"].concat());
    Some((line.start + call.get_match().start()..line.start + call.get_match().end(), text))
}

fn c_removal(source: &[u8], line: Range<usize>) -> Option<Edit> {
    let code = C_COMMENT.replace_all(source, |found: &regex::bytes::Captures<'_>| vec![b' '; found[0].len()]);
    let start = only_name(&code, line.clone())?;
    let call = C_CALL.captures(&code[start..])?;
    let (whole, before) = (start..start + call[0].len(), &code[..start]);
    let is_alone = || source[line.clone()].trim_ascii() == &source[whole.clone()];
    Some(match call.get(1) {
        Some(_) if STATEMENT_ENDED.is_match(before) => (if is_alone() { line } else { whole }, Vec::new()),
        Some(_) if BODY_DUE.is_match(before) => (start..whole.end, b"(void)0;".into()),
        // Its result is used.
        end => (start..whole.end - end.map_or(0, |end| end.len()), b"MPI_SUCCESS".into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without(file: &str, source: &str, line: u32) -> Option<String> {
        let (range, text) = removal(Path::new(file), source.as_bytes(), line)?;
        Some([&source[..range.start], str::from_utf8(&text).unwrap(), &source[range.end..]].concat())
    }

    #[test]
    fn the_statements_around_a_c_barrier_keep_their_meaning() {
        let cases = [
            ("a(); /* b */\r\n  MPI_Barrier(w->comm);\r\nc();", "a(); /* b */\r\nc();"),
            ("if (a) // b;\n  MPI_Barrier(w);\nc();", "if (a) // b;\n  (void)0;\nc();"),
            ("{\n  a(); MPI_Barrier(w); // MPI_Barrier\n}", "{\n  a();  // MPI_Barrier\n}"),
            ("{\n  CHECK(MPI_Barrier(w[1]));\n}", "{\n  CHECK(MPI_SUCCESS);\n}"),
            ("{\n  return MPI_Barrier(\n    w);\n}", "{\n  return MPI_SUCCESS;\n}"),
        ];
        cases.into_iter().for_each(|(before, after)| assert_eq!(without("a.c", before, 2).unwrap(), after));
    }

    #[test]
    fn a_fortran_barrier_leaves_a_statement_and_its_error_code() {
        assert_eq!(
            without("a.F90", "10 if (a) CALL mpi_barrier(w%c, ierr) ! b", 1).unwrap(),
            "10 if (a) ierr = 0 ! b"
        );
        assert_eq!(without("a.f08", "call MPI_Barrier(w)", 1).unwrap(), "continue");
    }

    #[test]
    fn a_macro_an_argument_with_effects_and_a_second_barrier_are_left_alone() {
        for line in
            ["SYNC();", "MPI_Barrier(next());", "MPI_Barrier(w[i++]);", "MPI_Barrier(a); MPI_Barrier(b);"]
        {
            assert_eq!(without("a.c", line, 1), None, "{line}");
        }
    }
}

//! Takes needless barriers out of C, C++ and Fortran source, in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, UNIX_EPOCH};

use regex_lite::{Captures, Regex};
use trace_load::Run;
use trace_load::symbols::Location;

use super::{Advice, Problem};
use crate::barriers::Needless;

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
    /// Another branch has a barrier that the trace does not show. The compiler may have made one call of the two.
    MayBeMerged,
    /// Other ranks enter it from a line that has to stay.
    MeetsOneThatStays,
}

/// The changes that remove the barriers of some advice.
#[derive(Default)]
pub struct Patch {
    /// The files that change.
    pub files: Vec<Edited>,
    /// The barriers that it cannot remove.
    pub left: Vec<(Arc<Location>, Obstacle)>,
    /// Whether the trace lacks calls, and so proves no barrier needless.
    pub is_partial: bool,
}

/// Some bytes of a file, and what takes their place.
type Edit = (Range<usize>, Vec<u8>);

impl Patch {
    /// Reads the source files that the `advice` on a run names.
    pub fn of(run: &Run, advice: &Advice) -> Self {
        let meetings = advice.items.iter().flat_map(|item| match &item.problem {
            Problem::NeedlessBarrier(problem) => &problem.meetings[..],
            _ => &[],
        });
        let file_of = |line: &Location| PathBuf::from(line.file.as_deref().unwrap_or_default());
        let files = BTreeSet::from_iter(meetings.clone().flatten().map(|line| file_of(line)));
        let sources = BTreeMap::from_iter(files.iter().map(|path| (path, read_unchanged(run, path))));
        let called = lines_with_calls(run);
        let edit = |location: &Location| {
            let path = file_of(location);
            let source = sources[&path].as_ref().map_err(|&why| why)?;
            let line = location.line.ok_or(Obstacle::NoSource)?;
            let edit = removal(&path, source, line).ok_or(Obstacle::NotPlain)?;
            let is_called = |line| called.contains(&(location.file.clone(), Some(line)));
            match in_other_branches(source, line).into_iter().all(is_called) {
                true => Ok((path, edit)),
                false => Err(Obstacle::MayBeMerged),
            }
        };

        let mut patch = Self { is_partial: !Needless::can_be_proved(run), ..Self::default() };
        let mut edits = BTreeMap::<PathBuf, BTreeMap<usize, Edit>>::new();
        for meeting in meetings {
            let tried = Vec::from_iter(meeting.iter().map(|line| (line, edit(line))));
            let can_go = tried.iter().all(|(_, edit)| edit.is_ok());
            for (line, edit) in tried {
                match edit {
                    Ok((path, edit)) if can_go => {
                        _ = edits.entry(path).or_default().insert(edit.0.start, edit)
                    }
                    Ok(_) => patch.left.push((line.clone(), Obstacle::MeetsOneThatStays)),
                    Err(obstacle) => patch.left.push((line.clone(), obstacle)),
                }
            }
        }
        for (path, edits) in edits {
            let before = sources[&path].clone().expect("an edit was found in it");
            let mut after = before.clone();
            edits.into_values().rev().for_each(|(range, text)| drop(after.splice(range, text)));
            patch.files.push(Edited { path, before, after });
        }
        patch
    }
}

/// The files and lines from which any rank has called MPI.
fn lines_with_calls(run: &Run) -> BTreeSet<(Option<String>, Option<u32>)> {
    let sites =
        run.ranks.iter().flat_map(|rank| rank.trace.definitions.sites.keys().map(move |&site| (rank, site)));
    sites.map(|(rank, site)| run.location(rank, site)).map(|it| (it.file.clone(), it.line)).collect()
}

/// The lines with a barrier that lie in the same procedure as `line`, beyond the start of another branch.
fn in_other_branches(source: &[u8], line: u32) -> Vec<u32> {
    let source = as_ascii(source);
    let numbered = Vec::from_iter((1..).zip(source.split('\n')));
    let (before, after) = numbered.split_at(line as usize);
    let search = |lines: &mut dyn Iterator<Item = &(u32, &str)>| {
        let procedure = lines.take_while(|(_, text)| !PROCEDURE_ENDS.is_match(text));
        let beyond = procedure.skip_while(|(_, text)| !BRANCH.is_match(text));
        Vec::from_iter(beyond.filter(|(_, text)| NAME.is_match(text)).map(|(number, _)| *number))
    };
    [search(&mut before.iter().rev()), search(&mut after.iter())].concat()
}

fn read_unchanged(run: &Run, path: &Path) -> Result<Vec<u8>, Obstacle> {
    let changed = path.metadata().and_then(|file| file.modified()).map_err(|_| Obstacle::NoSource)?;
    let mut modules = run.ranks.iter().flat_map(|rank| rank.trace.definitions.modules.values());
    if !modules.any(|module| changed <= UNIX_EPOCH + Duration::from(module.modified)) {
        return Err(Obstacle::Changed);
    }
    std::fs::read(path).map_err(|_| Obstacle::NoSource)
}

/// Source may be in any encoding. One character for each byte keeps the places right.
fn as_ascii(source: &[u8]) -> String {
    source.iter().map(|&byte| if byte.is_ascii() { char::from(byte) } else { '?' }).collect()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bMPI_Barrier\b"));
static BRANCH: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:else|elseif|case|default)\b"));
static PROCEDURE_ENDS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:\}|\s*contains\s*$|\s*end\s*(?:$|subroutine|function|program))"));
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
    let source = &as_ascii(source);
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08" => fortran_removal(source, line),
        "py" | "pyx" => None,
        _ => c_removal(source, line),
    }
}

/// Where the only barrier of a `line` of `code` is named.
fn only_name(code: &str, line: Range<usize>) -> Option<usize> {
    match Vec::from_iter(NAME.find_iter(&code[line.clone()]))[..] {
        [name] => Some(line.start + name.start()),
        _ => None,
    }
}

/// The error code keeps its value. What takes the call's place is shorter, so it fits fixed form.
fn fortran_removal(source: &str, line: Range<usize>) -> Option<Edit> {
    let code = source[line.clone()].split('!').next()?;
    only_name(code, 0..code.len())?;
    let call = FORTRAN_CALL.captures(code)?;
    let text = call.get(1).map_or(b"continue".into(), |error| format!("{} = 0", error.as_str()).into());
    let whole = call.get(0)?;
    Some((line.start + whole.start()..line.start + whole.end(), text))
}

fn c_removal(source: &str, line: Range<usize>) -> Option<Edit> {
    let code = C_COMMENT.replace_all(source, |found: &Captures<'_>| " ".repeat(found[0].len()));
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
    fn barriers_in_other_branches_of_the_procedure_are_found() {
        let source = "MPI_Barrier(w);\n}\nif (a) {\n MPI_Barrier(w);\n MPI_Barrier(w);\n } else {\n MPI_Barrier(w);\n }\n}";
        let others = |line| in_other_branches(source.as_bytes(), line);
        assert_eq!([1, 4, 7].map(others), [vec![], vec![7], vec![5, 4]]);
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

//! The changes of `advise --patch` as a unified diff.

use std::io::{self, Write};
use std::path::Path;

use similar::TextDiff;
use trace_analysis::advise::patch::{Obstacle, Patch};

/// What `patch` skips above the diff, and a reader should not.
const CAVEAT: &str = "These barriers order nothing that the trace of this run shows. It cannot see plain files, timers, \
other shared state, or what the program does with other inputs and numbers of ranks. Read each before you apply this";

/// Writes the diff. Its paths start from `here`, or from the root if any file lies elsewhere.
pub fn write(patch: &Patch, here: &Path, out: &mut dyn Write) -> io::Result<()> {
    if patch.files.is_empty() {
        return Ok(());
    }
    let is_here = patch.files.iter().all(|file| file.path.starts_with(here));
    let (base, command) = if is_here { (here, "patch -p1") } else { (Path::new("/"), "patch -d / -p1") };
    writeln!(out, "{CAVEAT}, with `{command}`.\n")?;
    for file in &patch.files {
        let path = file.path.strip_prefix(base).unwrap_or(&file.path).display();
        // The tab ends a name that has spaces.
        let (old, new) = (format!("a/{path}\t"), format!("b/{path}\t"));
        TextDiff::from_lines(&file.before, &file.after)
            .unified_diff()
            .header(&old, &new)
            .to_writer(&mut *out)?;
    }
    Ok(())
}

/// What the diff lacks, a line each.
pub fn notes(patch: &Patch) -> Vec<String> {
    if patch.is_partial {
        return vec![
            "the trace lacks some calls, so it proves no barrier needless and there is no patch".into(),
        ];
    }
    if patch.files.is_empty() && patch.left.is_empty() {
        return vec!["no barrier is both needless and worth removing, so there is no patch".into()];
    }
    let why = |obstacle| match obstacle {
        Obstacle::NoSource => "its source is not at hand. Build with -g, and keep the source in its place",
        Obstacle::Changed => "its source has changed since the program was built",
        Obstacle::NotPlain => {
            "its line has no single, plain call of MPI_Barrier. It may be a macro, or call a procedure that ends with one"
        }
        Obstacle::MayBeMerged => {
            "another branch has a barrier that the trace does not show, and which other ranks may take in its place"
        }
        Obstacle::MeetsOneThatStays => "other ranks enter it from a line that is left",
    };
    patch
        .left
        .iter()
        .map(|(place, obstacle)| format!("the barrier in {place} is left: {}", why(*obstacle)))
        .collect()
}

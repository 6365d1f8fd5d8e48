//! What a slice takes for granted so that more can go: checks pass, and loops end as they did in a run.

use anyhow::{Result, bail};

use crate::checks::{self, Check};
use crate::convergence::Replaced;
use crate::fix::{self, Fixed, FixedLoop};
use crate::graph::Graph;
use crate::ir::{Program, StatementId};
use crate::need::Needs;
use crate::rewrite::{self, Edit};
use crate::summary::{Detail, Line, Note, NoteKind};
use crate::workspace::Workspace;

pub struct Assumptions {
    checks: Vec<Check>,
    pub fixed: Vec<Fixed>,
    pub replaced: Vec<Replaced>,
}

impl Assumptions {
    /// Changes the program to fit those that need no run.
    pub fn make(program: &mut Program, keep_checks: bool, loops: &[FixedLoop]) -> Result<Self> {
        let mut checks = if keep_checks { Vec::new() } else { checks::assume_passing(program) };
        let fixed = loops.iter().map(|wanted| fix::fix(program, wanted)).collect::<Result<_>>()?;
        checks.extend(checks::keep_endings(program));
        Ok(Self { checks, fixed, replaced: Vec::new() })
    }

    /// The edits that make a slice, for each file.
    pub fn edits(&self, program: &Program, graph: &Graph, needs: &Needs) -> Vec<Vec<Edit>> {
        let stays = |statement| needs.has(graph.kept(statement));
        let mut edits = rewrite::edits(program, graph, needs);
        for check in self.dropped(graph, needs).filter(|check| stays(check.test)) {
            edits[program.functions[check.test.0.index()].file.index()].extend(check.bypass.iter().cloned());
        }
        for Check { test: (id, _), aborts, .. } in &self.checks {
            let staying = aborts.iter().filter(|&&(index, _)| stays((*id, index)));
            edits[program.functions[id.index()].file.index()].extend(staying.map(|(_, edit)| edit.clone()));
        }
        for fixed in self.fixed.iter().filter(|fixed| stays(fixed.the_loop)) {
            edits[fixed.file.index()].extend(fixed.edits.iter().cloned());
        }
        for replaced in self.replaced.iter().filter(|replaced| stays(replaced.the_loop)) {
            edits[replaced.file.index()].extend(replaced.edits.iter().cloned());
        }
        rewrite::quieten(program, &mut edits);
        edits
    }

    /// The checks that the slice no longer makes, in functions that can be called.
    fn dropped(&self, graph: &Graph, needs: &Needs) -> impl Iterator<Item = &Check> {
        let stays = |statement| needs.has(graph.kept(statement));
        self.checks
            .iter()
            .filter(move |check| stays((check.test.0, 0)) && !stays((check.test.0, check.failure)))
    }

    pub fn dropped_checks(&self, workspace: &Workspace, graph: &Graph, needs: &Needs) -> Vec<Line> {
        let mut lines: Vec<_> = self.dropped(graph, needs).map(|check| workspace.line(check.test)).collect();
        lines.sort();
        lines.dedup();
        lines
    }

    /// Adds a note for each loop that no longer ends by its own test. Returns whether there is one.
    pub fn note(
        &self,
        workspace: &Workspace,
        stays: impl Fn(StatementId) -> bool,
        notes: &mut Vec<Note>,
    ) -> Result<bool> {
        let fixed = self.fixed.iter().map(|fixed| (fixed.the_loop, Detail::Passes(fixed.counts.clone())));
        let replaced = self.replaced.iter().map(|term| (term.the_loop, Detail::Tests(term.evaluations)));
        let mut loops: Vec<_> = fixed.chain(replaced).filter(|&(the_loop, _)| stays(the_loop)).collect();
        loops.dedup_by_key(|&mut (the_loop, _)| the_loop);
        let approximate = !loops.is_empty();
        for (the_loop, detail) in loops {
            notes.push(Note { kind: NoteKind::Approximate, at: Some(workspace.line(the_loop)), detail });
        }
        if approximate {
            protect_results(notes)?;
        }
        notes.sort();
        Ok(approximate)
    }
}

/// With a fixed count, the work that stays no longer gives the original's numbers.
fn protect_results(notes: &mut Vec<Note>) -> Result<()> {
    let place_of = |kind| notes.iter().find(|note| note.kind == kind).and_then(|note| note.at.clone());
    if let Some(Line { file, line, .. }) = place_of(NoteKind::FileWritten) {
        bail!(
            "the slice has to write the file at {file}:{line}, and with a loop's count fixed it would fill it with \
             approximate results. Compile that output out, or leave the loop as it is"
        );
    }
    if let Some(at) = place_of(NoteKind::UnknownFunction) {
        notes.push(Note { kind: NoteKind::Approximate, at: Some(at), detail: Detail::None });
    }
    Ok(())
}

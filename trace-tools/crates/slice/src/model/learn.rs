//! The steps of `model`: count, plan, time, fit, and build the skeleton.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use trace_base::progress::Task;

use super::algebra::Algebra;
use super::answer::Model;
use super::blocks::Blocks;
use super::costs::{self, Fitted};
use super::effects::Effects;
use super::formula::{Formulae, Measured};
use super::insertion::Insertions;
use super::plan::{Evidence, Plan};
use super::profile::Profile;
use super::report;
use super::skeleton::Skeleton;
use super::timing::{self, Timed};
use crate::assumptions::Assumptions;
use crate::explain::Explainer;
use crate::fix::FixedLoop;
use crate::graph::Graph;
use crate::ir::{FunctionId, Program};
use crate::need::{Marker, Needs};
use crate::pointers::Pointers;
use crate::probes::{self, Clock, Report, Tables};
use crate::project::Sources;
use crate::rewrite::Edit;
use crate::summary::{Detail, Line, Note, NoteKind};
use crate::trial::Trial;
use crate::workspace::{Workspace, scratch_in};
use crate::{convergence, keepers, lower};

/// What to model.
pub struct ModelRequest<'a> {
    /// The program.
    pub sources: Sources<'a>,
    /// The runs to learn from, and the folder for the skeleton.
    pub learning: Option<(&'a [Trial], &'a Path)>,
    /// Whether the skeleton makes the checks that can only end the program in failure, whatever they cost.
    pub keep_checks: bool,
    /// The loops whose counts to fix in the skeleton.
    pub fixed_loops: &'a [FixedLoop],
}

fn refusal(reason: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("this program cannot be modelled: {reason}")
}

/// Derives the formulae. With runs, it also fits their costs and writes the skeleton.
pub fn model(request: &ModelRequest) -> Result<Model> {
    request.learning.map(|(_, output)| Skeleton::check_folder(output)).transpose()?;
    Workspace::with(&request.sources, |mut workspace| {
        if !workspace.program.obstacles.is_empty() {
            return Err(refusal(workspace.program.obstacles.join("\n")));
        }
        let main = workspace
            .program
            .main()
            .ok_or_else(|| refusal("main is not in these files. Give all its sources"))?;
        let assumptions =
            Assumptions::make(&mut workspace.program, request.keep_checks, request.fixed_loops)?;
        let (graph, _) = lower::lower(&workspace.program).ok_or_else(|| refusal(lower::TOO_ENTANGLED))?;
        let effects = Effects::new(&workspace.program, &graph);
        let blocks = Blocks::new(&workspace.program, &effects.threaded(&workspace.program));
        let mut model = Model { program: workspace.program_name().display().to_string(), ..Model::default() };
        match request.learning {
            Some((trials, output)) => {
                model.optimised_by_default = workspace.optimise();
                Learner { main, effects, blocks, trials, output }.learn(
                    workspace,
                    assumptions,
                    &mut model,
                )?;
            }
            None => {
                let (program, algebra) = (&workspace.program, Algebra::new(&workspace.program));
                let formulae =
                    Formulae { program, effects: &effects, blocks: &blocks, algebra, measured: None };
                report::add_formulae(&mut model, &workspace, &formulae, main);
            }
        }
        Ok(model)
    })
}

struct Learner<'a> {
    main: FunctionId,
    effects: Effects,
    blocks: Blocks,
    trials: &'a [Trial],
    output: &'a Path,
}

impl Learner<'_> {
    fn learn(&self, mut workspace: Workspace, mut assumptions: Assumptions, model: &mut Model) -> Result<()> {
        let starts_threads = |name: &str| matches!(name, "pthread_create" | "thrd_create");
        if workspace.program.symbols.iter().any(|symbol| starts_threads(&symbol.name)) {
            return Err(refusal("it starts threads of its own, and a rank has only one virtual clock"));
        }
        let counted = self.count(&mut workspace, &mut assumptions)?;
        model.runs = counted.iter().map(|ranks| ranks.len() as u32).collect();
        let (workspace, program, effects) = (&workspace, &workspace.program, &self.effects);
        let profile =
            Profile::new(program, effects, &self.blocks, &counted.iter().flatten().collect::<Vec<_>>());
        let evidence = Evidence { program, effects, profile: &profile, threaded: &effects.threaded(program) };

        let lowered = lower::lower_with_charges(program, &evidence.wanted());
        let (graph, pointers) = lowered.ok_or_else(|| refusal(lower::TOO_ENTANGLED))?;
        let needs = mark(evidence, &graph, &pointers);
        let plan = Plan::new(evidence, &graph, &needs, self.main);
        model.assumed_checks = assumptions.dropped_checks(workspace, &graph, &needs);
        model.notes = notes(workspace, &graph, &needs, &plan)?;
        assumptions.note(workspace, |statement| needs.has(graph.kept(statement)), &mut model.notes)?;

        let with_charges = |mut edits: Vec<Vec<Edit>>| {
            plan.insert(evidence, &mut Insertions { program, edits: &mut edits });
            edits
        };
        let waits = plan.parts.iter().map(|part| effects.whole[part.at].waits);
        let tables =
            Tables { clock: Clock::Real([false].into_iter().chain(waits).collect()), ..Tables::default() };
        let mut probed =
            self.run("Timing the parts", workspace, with_charges(workspace.no_edits()), &tables)?;
        let timed = self.time_unedited(workspace, &mut probed)?;
        model.disturbed = timed.iter().any(Timed::is_disturbed);
        let fitted = costs::fit(&plan, &probed);
        self.describe(workspace, evidence, &plan, &fitted, model);
        let edits = with_charges(assumptions.edits(program, &graph, &needs));
        Skeleton::write(self.output, workspace, edits, &plan, &fitted, &timed, model)
    }

    /// Runs the copy that counts. The last run gives the convergence tests their outcomes.
    fn count(&self, workspace: &mut Workspace, assumptions: &mut Assumptions) -> Result<Vec<Vec<Report>>> {
        let program = &workspace.program;
        let terms = convergence::terms(program, &keepers::converging_loops(program));
        let mut edits = workspace.no_edits();
        convergence::record(&terms, &mut edits);
        for function in (0..program.functions.len()).map(FunctionId::new) {
            self.blocks.insert((function, 0), &mut Insertions { program, edits: &mut edits });
        }
        let (blocks, sizes) = (self.blocks.counted.len(), self.blocks.sized.len());
        let runs = self.run(
            "Counting the blocks",
            workspace,
            edits,
            &Tables { terms: terms.len(), blocks, sizes, ..Tables::default() },
        )?;
        let last = runs.last().map_or(&[][..], Vec::as_slice);
        assumptions.replaced = convergence::replace(&mut workspace.program, &terms, last);
        Ok(runs)
    }

    /// Times the program as the user builds it, and corrects by that what the probes measured.
    fn time_unedited(&self, workspace: &Workspace, probed: &mut [Vec<Report>]) -> Result<Vec<Timed>> {
        let scratch = scratch_in(self.output)?;
        let built = scratch.path().join(workspace.program_name());
        let sources: Vec<_> = workspace.inputs.iter().map(|input| input.path.clone()).collect();
        workspace
            .compiler
            .build(&workspace.inputs, &sources, None, &built)
            .context("cannot build the program")?;
        // Ranks with threads may fill the machine by themselves.
        let has_threads = workspace.program.statements().any(|it| workspace.program.statement(it).unordered);
        let time = |(trial, probed): (&Trial, &mut Vec<Report>)| {
            let copies = if has_threads { 1 } else { timing::copies_that_fit(probed) };
            Timed::measure(probed, copies, |copies| timing::run_copies(trial, &built, copies, self.output))
                .inspect(|timed| timed.correct(probed))
        };
        self.trials.iter().zip(probed).map(time).collect()
    }

    /// Builds a copy, and runs it with each command. A terminal shows `what` meanwhile.
    fn run(
        &self,
        what: &'static str,
        workspace: &Workspace,
        edits: Vec<Vec<Edit>>,
        tables: &Tables,
    ) -> Result<Vec<Vec<Report>>> {
        let (_task, steps) = Task::with_own_count(what, 1 + self.trials.len() as u64);
        let scratch = scratch_in(self.output)?;
        let program =
            probes::build(workspace, edits, tables, scratch.path()).context("cannot build the program")?;
        let run = |(number, trial): (usize, &Trial)| {
            steps.advance(1);
            probes::run(trial, &program, &scratch.path().join(number.to_string()), self.output, Ok)
                .with_context(|| format!("cannot learn from `{trial}`"))
        };
        self.trials.iter().enumerate().map(run).collect()
    }

    fn describe(
        &self,
        workspace: &Workspace,
        evidence: Evidence,
        plan: &Plan,
        fitted: &[Fitted],
        model: &mut Model,
    ) {
        let Evidence { program, effects, profile, .. } = evidence;
        let measured = Measured { profile, costs: &costs::of_statements(evidence, plan, fitted) };
        let algebra = Algebra::new(program);
        let formulae = Formulae { program, effects, blocks: &self.blocks, algebra, measured: Some(measured) };
        report::add_formulae(model, workspace, &formulae, self.main);
        report::add_profile(model, workspace, &formulae, measured);
        report::add_parts(model, workspace, plan, fitted);
    }
}

/// What the skeleton keeps: the slice, and as much more as tells the sizes of the rest at little cost.
fn mark(evidence: Evidence, graph: &Graph, pointers: &Pointers) -> Needs {
    let mut marker = Marker::new(evidence.program, graph, pointers, <_>::default());
    marker.keep_free_checks();
    let is_cheap = |statement| !evidence.is_frequent(statement);
    let mut wanted: Vec<_> = evidence.wanted().into_iter().collect();
    wanted.sort_by(|a, b| {
        evidence.profile.work(b.0).total_cmp(&evidence.profile.work(a.0)).then(a.0.cmp(&b.0))
    });
    for (statement, sized) in wanted {
        // Sizes come first: a call that cannot tell one is then left out, and does not spoil it for the other calls.
        let sizes = sized.into_iter().filter_map(|inner| graph.sizes.get(&(statement, inner)));
        for &node in sizes.chain(graph.arrivals.get(&statement).into_iter().flatten()) {
            marker.try_need(node, is_cheap);
        }
    }
    marker.finish()
}

/// The caveats, unless one of them leaves nothing to predict.
fn notes(workspace: &Workspace, graph: &Graph, needs: &Needs, plan: &Plan) -> Result<Vec<Note>> {
    let program: &Program = &workspace.program;
    let mut notes = Explainer::new(program, graph, needs).notes(workspace);
    if let Some(Note { at: Some(Line { file, line, .. }), detail: Detail::Function(name), .. }) =
        notes.iter().find(|note| note.kind == NoteKind::Clock && reads_time(note))
    {
        bail!(refusal(format!(
            "at {file}:{line}, {name} steers the communication, and in a skeleton no real time passes. If it ends a \
             loop, give that a count with --fix-loop"
        )));
    }
    for &statement in &plan.untimed {
        let at = workspace.line(statement);
        if program.within(statement).any(|inner| program.statement(inner).unordered) {
            let Line { file, line, .. } = at;
            bail!(refusal(format!(
                "the parallel region or computed goto at {file}:{line} has both MPI and loops, which cannot be timed apart"
            )));
        }
        notes.push(Note { kind: NoteKind::Untimed, at: Some(at), detail: Detail::None });
    }
    Ok(notes)
}

/// Whether a note is about a clock that measures a time, and not about one that only seeds a generator.
fn reads_time(note: &Note) -> bool {
    const STOPWATCHES: &[&str] = &["MPI_Wtime", "omp_get_wtime", "clock", "clock_gettime", "gettimeofday"];
    matches!(&note.detail, Detail::Function(name) if STOPWATCHES.contains(&name.as_str()))
}

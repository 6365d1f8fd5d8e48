//! Reads the reasons for each kept loop, and the notes, off the marked graph.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::control;
use crate::graph::{Graph, Node, Remark, Role, Site};
use crate::ir::{FileId, FunctionId, Kind, Op, Program, StatementId};
use crate::need::Needs;
use crate::summary::{Detail, KeeperKind, KeptLoop, Link, Note, NoteKind, Step, Summary};
use crate::workspace::Workspace;

/// How many nodes of a chain are looked at, and how many of its statements are reported.
const MOST_NODES: usize = 1000;
const MOST_STEPS: usize = 50;

/// How many passes a loop is taken to make, to tell which loops take the most time.
const PASSES: f64 = 10.0;
const DEEPEST: u32 = 12;

/// Why a loop stays.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cause {
    pub kind: KeeperKind,
    /// The statement to name.
    pub at: Option<StatementId>,
    /// The statement that uses what the loop computes, or None for code outside the sources.
    pub user: Option<StatementId>,
}

pub struct Explainer<'a> {
    program: &'a Program,
    graph: &'a Graph,
    needs: &'a Needs,
    /// The sites at which each statement runs.
    running: FxHashMap<StatementId, Vec<&'a Site>>,
    /// The anchors, by position.
    anchors: Vec<&'a Site>,
    /// The positions of the sends whose data matters.
    steering_messages: BTreeSet<u32>,
    /// For each instance, the loops around its calls.
    depths: Vec<u32>,
}

impl<'a> Explainer<'a> {
    pub fn new(program: &'a Program, graph: &'a Graph, needs: &'a Needs) -> Self {
        let mut running: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for site in graph.sites.iter().filter(|site| needs.has(site.runs)) {
            if let Some(statement) = graph.statement_of(site) {
                running.entry(statement).or_default().push(site);
            }
        }
        let anchors = graph.nodes.iter().filter(|(_, role)| *role == Role::Anchor);
        let mut anchors: Vec<_> = anchors.map(|(site, _)| &graph.sites[site.index()]).collect();
        anchors.sort_by_key(|site| site.first);
        let nodes = (0..graph.nodes.len()).map(Node::new);
        let payloads =
            nodes.filter(|&node| graph.nodes[node.index()].1 == Role::Payload && needs.steers(node));
        let steering_messages = payloads.map(|node| graph.site_of(node).first).collect();
        Self {
            program,
            graph,
            needs,
            running,
            anchors,
            steering_messages,
            depths: call_depths(program, graph),
        }
    }

    /// The statements of a file that do anything and can be reached, and whether each still runs.
    pub fn statements(&self, file: FileId) -> impl Iterator<Item = (StatementId, bool)> {
        let functions =
            self.program.functions.iter().enumerate().filter(move |(_, function)| function.file == file);
        let called = functions.filter(|&(id, _)| self.needs.has(self.graph.kept[id][0]));
        called.flat_map(move |(id, function)| {
            let statements = function.statements.iter().enumerate();
            let real = statements
                .filter(|(_, statement)| !matches!(statement.kind, Kind::Block | Kind::Label | Kind::Case));
            real.map(move |(index, statement)| {
                let is_left = statement.cut.as_ref().is_some_and(|cut| cut.range.is_empty());
                let holder = if is_left { statement.parent.unwrap_or(index) } else { index };
                ((FunctionId::new(id), index), self.running.contains_key(&(FunctionId::new(id), holder)))
            })
        })
    }

    /// The loops that can be reached, and whether each still runs.
    fn loops(&self) -> impl Iterator<Item = (StatementId, bool)> {
        let statements = (0..self.program.files.len()).flat_map(|file| self.statements(FileId::new(file)));
        statements.filter(|&(statement, _)| self.program.statement(statement).repeats())
    }

    /// The loops that stay for what they compute, each with an estimate of its passes in the whole run.
    pub fn computing_loops(&self) -> Vec<(StatementId, f64)> {
        let passes = |site: &&Site| {
            let depth = self.depths[site.instance.index()] + loops_around(self.program, self.graph, site);
            PASSES.powi(depth.min(DEEPEST) as i32)
        };
        let computing = self.loops().filter(|&(the_loop, runs)| runs && !self.communicates(the_loop));
        computing.map(|(the_loop, _)| (the_loop, self.running[&the_loop].iter().map(passes).sum())).collect()
    }

    /// Lists the loops: first those that compute, the heaviest leading.
    pub fn list_loops(&self, workspace: &Workspace, summary: &mut Summary) {
        let mut computing = self.computing_loops();
        computing.sort_by(|a, b| b.1.total_cmp(&a.1));
        summary.kept_loops.extend(computing.iter().map(|&(the_loop, _)| self.kept_loop(workspace, the_loop)));
        for (the_loop, runs) in self.loops() {
            if !runs {
                summary.removed_loops.push(workspace.line(the_loop));
            } else if self.communicates(the_loop) {
                summary.kept_loops.push(self.kept_loop(workspace, the_loop));
            }
        }
    }

    pub fn notes(&self, workspace: &Workspace) -> Vec<Note> {
        let mut notes: Vec<_> = self.remarks(workspace).into_iter().collect();
        if !self.program.symbols.iter().any(|symbol| symbol.name == "main" && !symbol.definitions.is_empty())
        {
            notes.push(Note { kind: NoteKind::NoMain, at: None, detail: Detail::None });
        }
        notes
    }

    fn remarks(&self, workspace: &Workspace) -> BTreeSet<Note> {
        let mut notes = BTreeSet::new();
        let mut named = BTreeSet::new();

        for (remark, name, node) in &self.graph.remarks {
            let Some(statement) = self.graph.statement_of(self.graph.site_of(*node)) else { continue };
            let steers = self.needs.steers(*node);
            let kind = match remark {
                Remark::Wildcard if steers => NoteKind::Wildcard,
                Remark::Poll if steers => NoteKind::Poll,
                Remark::Clock if steers => NoteKind::Clock,
                Remark::MpiIo if !self.needs.has(*node) => NoteKind::MpiIo,
                Remark::FileWritten if self.needs.has(*node) => NoteKind::FileWritten,
                Remark::UnknownFunction if named.insert(name) => NoteKind::UnknownFunction,
                _ => continue,
            };
            notes.insert(Note {
                kind,
                at: Some(workspace.line(statement)),
                detail: Detail::Function(name.to_string()),
            });
        }
        notes
    }

    /// The positions that a loop covers in one instance, with the functions that it calls.
    fn extent(&self, site: &Site) -> std::ops::RangeInclusive<u32> {
        let instance = self.graph.instance_of(site);
        let end = instance
            .function
            .map_or(1, |id| self.program.functions[id.index()].statements[site.statement].end);
        site.first..=self.graph.sites[instance.first_site + end - 1].last
    }

    fn anchor_in(&self, statement: StatementId) -> Option<&Site> {
        self.running.get(&statement)?.iter().find_map(|site| {
            let extent = self.extent(site);
            let next =
                self.anchors.get(self.anchors.partition_point(|anchor| anchor.first < *extent.start()));
            next.copied().filter(|anchor| extent.contains(&anchor.first))
        })
    }

    /// The nodes that made a statement stay, up to the call that they were needed for.
    fn chain(&self, (function, statement): StatementId) -> impl Iterator<Item = (Node, Role)> {
        let kept = self.graph.kept[function.index()][statement];
        let purpose = self.needs.purpose(kept);
        let nodes =
            self.needs.chain(kept).take(MOST_NODES).take_while(move |&node| node != purpose).chain([purpose]);
        nodes.map(|node| (node, self.graph.nodes[node.index()].1))
    }

    /// Whether a loop stays for a call of MPI in it.
    fn communicates(&self, the_loop: StatementId) -> bool {
        let is_direct = || self.chain(the_loop).all(|(_, role)| !role.is_value());
        let purpose = self.graph.role(self.needs.purpose(self.graph.kept(the_loop)));
        self.anchor_in(the_loop).is_some()
            || purpose == Role::Anchor && self.calls_in(the_loop) && is_direct()
    }

    /// The statement that a node of a chain is shown as.
    fn step_of(&self, node: Node) -> Option<StatementId> {
        let is_jump = |&statement: &StatementId| {
            matches!(
                self.program.statement(statement).kind,
                Kind::Break | Kind::Continue | Kind::Goto(_) | Kind::Return
            )
        };
        // A function's first site only stands for its parameters and its result.
        let running = self.graph.statement_of(self.graph.site_of(node)).filter(|here| here.1 != 0);
        running.or(self.graph.statement_kept_by(node).filter(is_jump))
    }

    fn kept_loop(&self, workspace: &Workspace, statement: StatementId) -> KeptLoop {
        let at = workspace.line(statement);
        if let Some(anchor) = self.anchor_in(statement).and_then(|anchor| self.graph.statement_of(anchor)) {
            let chain = vec![Step { link: Link::Start, at: workspace.line(anchor) }];
            return KeptLoop { at, communicates: true, chain, shortened: false, reaches_unknown_code: false };
        }
        let mut steps: Vec<(Link, StatementId)> = Vec::new();
        let mut link = Link::Start;
        for (node, role) in self.chain(statement) {
            if let Some(here) =
                self.step_of(node).filter(|&here| steps.last().is_none_or(|&(_, last)| last != here))
            {
                steps.push((link, here));
                link = Link::Data;
            }
            link = match role {
                _ if steps.is_empty() => Link::Start,
                Role::Kept => Link::Control,
                Role::Demand => Link::Call,
                Role::Payload => Link::Message,
                _ => link,
            };
        }
        let shortened = steps.len() > MOST_STEPS || self.chain(statement).count() > MOST_NODES;
        if steps.len() > MOST_STEPS {
            steps.drain(MOST_STEPS - 1..steps.len() - 1);
        }
        let mut chain: Vec<_> =
            steps.into_iter().map(|(link, statement)| Step { link, at: workspace.line(statement) }).collect();
        chain.dedup_by(|next, last| next.at == last.at);
        let reaches_unknown_code = self.needs.purpose(self.graph.kept(statement)) == self.graph.root();
        KeptLoop { at, communicates: self.communicates(statement), chain, shortened, reaches_unknown_code }
    }

    fn calls_in(&self, (function, statement): StatementId) -> bool {
        let statements = &self.program.functions[function.index()].statements;
        let mut expressions =
            statements[statement..statements[statement].end].iter().flat_map(|s| &s.expressions);
        expressions.any(|expression| expression.any(|op| matches!(op, Op::Call(..))))
    }

    /// The first convergence test on a loop's chain, or else what the chain ends in.
    pub fn cause(&self, kept: StatementId) -> Cause {
        let graph = self.graph;
        let chain: Vec<_> = self.chain(kept).collect();
        let (mut is_numerical, mut user) = (false, None);
        for (&(_, role), &(needer, _)) in
            chain.iter().zip(&chain[1..]).filter(|((_, role), _)| role.is_value())
        {
            is_numerical |= matches!(role, Role::Read(read) if graph.reads[read as usize].is_float);
            let site = graph.site_of(needer);
            user = graph.statement_of(site);
            let steered = user.and_then(|test| self.loop_ended_by(test)).filter(|&steered| steered != kept);
            let Some(steered) = steered else { continue };
            let extent = self.extent(&graph.sites[graph.instance_of(site).first_site + steered.1]);
            // A test on integers, such as "nothing has changed", counts if messages in the loop steer.
            let converges = is_numerical || self.steering_messages.range(extent).next().is_some();
            if converges && self.anchor_in(steered).is_some() {
                return Cause { kind: KeeperKind::Convergence, at: Some(steered), user };
            }
        }
        let statement_of = |node| graph.statement_of(graph.site_of(node));
        let remarked = |wanted: Remark| graph.remarks.iter().filter(move |it| it.0 == wanted).map(|it| it.2);
        let is_on_chain = |node: &Node| chain.iter().any(|(link, _)| link == node);
        let purpose = self.needs.purpose(graph.kept(kept));
        if chain.iter().all(|(_, role)| !role.is_value()) {
            user = chain.iter().find_map(|&(node, _)| self.step_of(node));
        }
        let (kind, at) = if let Some(open) = remarked(Remark::FileWritten).find(is_on_chain) {
            (KeeperKind::File, statement_of(open))
        } else if purpose == graph.root() {
            (KeeperKind::UnknownCode, remarked(Remark::UnknownFunction).find_map(statement_of))
        } else if remarked(Remark::UnknownFunction).any(|call| call == purpose) {
            (KeeperKind::UnknownCode, statement_of(purpose))
        } else if graph.role(purpose) == Role::Exit {
            (KeeperKind::EarlyExit, user.or(statement_of(purpose)))
        } else {
            (KeeperKind::Communication, user.or(statement_of(purpose)))
        };
        Cause { kind, at, user }
    }

    /// The loop whose own test a statement is, or that it may jump out of.
    fn loop_ended_by(&self, (id, test): StatementId) -> Option<StatementId> {
        let function = &self.program.functions[id.index()];
        let is_loop = |&index: &usize| function.statements[index].repeats();
        let the_loop = std::iter::once(test).chain(function.ancestors(test)).find(is_loop)?;
        if the_loop != test && !matches!(function.statements[test].kind, Kind::If | Kind::Switch) {
            return None;
        }
        let mut inside = test..function.statements[test].end;
        (the_loop == test || inside.any(|jump| control::leaves(function, jump, the_loop)))
            .then_some((id, the_loop))
    }
}

/// The loops of its own function that a site is, or is in.
fn loops_around(program: &Program, graph: &Graph, site: &Site) -> u32 {
    let Some((id, index)) = graph.statement_of(site) else { return 0 };
    let function = &program.functions[id.index()];
    function.ancestors(index).chain([index]).filter(|&up| function.statements[up].repeats()).count() as u32
}

/// For each instance, the most loops that are around any call of it.
fn call_depths(program: &Program, graph: &Graph) -> Vec<u32> {
    let mut depths = vec![0; graph.instances.len()];
    // A call is noted after those that its function makes.
    for &(site, callee) in graph.calls.iter().rev() {
        let site = &graph.sites[site.index()];
        let depth = depths[site.instance.index()] + loops_around(program, graph, site);
        depths[callee.index()] = depths[callee.index()].max(depth);
    }
    depths
}

//! Reads the reasons for each kept loop, and the notes, off the marked graph.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::control;
use crate::graph::{Graph, Node, Remark, Role, Site};
use crate::ir::{FileId, FunctionId, Kind, Op, Program};
use crate::need::Needs;
use crate::summary::{Detail, KeptLoop, Line, Link, Note, NoteKind, Step, Summary};

/// How many nodes of a chain are looked at, and how many of its statements are reported.
const MOST_NODES: usize = 1000;
const MOST_STEPS: usize = 50;

/// A statement of a function.
type Statement = (FunctionId, usize);

pub struct Explainer<'a> {
    program: &'a Program,
    graph: &'a Graph,
    needs: &'a Needs,
    names: &'a [String],
    /// The sites at which each statement runs.
    running: FxHashMap<Statement, Vec<&'a Site>>,
    /// The anchors, by position.
    anchors: Vec<&'a Site>,
    /// The positions of the sends whose data matters.
    steering_messages: BTreeSet<u32>,
}

impl<'a> Explainer<'a> {
    /// `names` has what to call each file.
    pub fn new(program: &'a Program, graph: &'a Graph, needs: &'a Needs, names: &'a [String]) -> Self {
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
        Self { program, graph, needs, names, running, anchors, steering_messages }
    }

    pub fn line(&self, (function, statement): Statement) -> Line {
        let function = &self.program.functions[function.index()];
        let (file, line) = (function.file.index(), function.statements[statement].line);
        let text = self.program.files[file].line(line).chars().take(200).collect();
        Line { file: self.names[file].clone(), line, text }
    }

    /// The statements of a file that do anything and can be reached, and whether each still runs.
    pub fn statements(&self, file: FileId) -> impl Iterator<Item = (Statement, bool)> {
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

    pub fn explain(&self, summary: &mut Summary) {
        // For each convergence test and each early exit, the loops that it keeps.
        let mut keepers: BTreeMap<(NoteKind, Statement), usize> = BTreeMap::new();
        for (statement, runs) in
            (0..self.program.files.len()).flat_map(|file| self.statements(FileId::new(file)))
        {
            match &self.program.functions[statement.0.index()].statements[statement.1].kind {
                Kind::Loop(shape) if shape.once => {}
                Kind::Loop(_) if runs => {
                    let kept = self.kept_loop(statement);
                    if !kept.communicates
                        && let Some(keeper) = self.keeper(statement)
                    {
                        *keepers.entry(keeper).or_default() += 1;
                    }
                    summary.kept_loops.push(kept);
                }
                Kind::Loop(_) => summary.removed_loops.push(self.line(statement)),
                _ => {}
            }
        }
        for ((kind, statement), count) in keepers {
            summary.notes.push(Note {
                kind,
                at: Some(self.line(statement)),
                detail: Detail::Count(count as u64),
            });
        }
        summary.notes.extend(self.remarks());
        if !self.program.symbols.iter().any(|symbol| symbol.name == "main" && !symbol.definitions.is_empty())
        {
            summary.notes.push(Note { kind: NoteKind::NoMain, at: None, detail: Detail::None });
        }
    }

    fn remarks(&self) -> BTreeSet<Note> {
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
                at: Some(self.line(statement)),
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

    fn anchor_in(&self, statement: Statement) -> Option<&Site> {
        self.running.get(&statement)?.iter().find_map(|site| {
            let extent = self.extent(site);
            let next =
                self.anchors.get(self.anchors.partition_point(|anchor| anchor.first < *extent.start()));
            next.copied().filter(|anchor| extent.contains(&anchor.first))
        })
    }

    /// The nodes that made a statement stay, up to the call that they were needed for.
    fn chain(&self, (function, statement): Statement) -> impl Iterator<Item = (Node, Role)> {
        let kept = self.graph.kept[function.index()][statement];
        let purpose = self.needs.purpose(kept);
        let nodes =
            self.needs.chain(kept).take(MOST_NODES).take_while(move |&node| node != purpose).chain([purpose]);
        nodes.map(|node| (node, self.graph.nodes[node.index()].1))
    }

    fn kept_loop(&self, statement: Statement) -> KeptLoop {
        let at = self.line(statement);
        if let Some(anchor) = self.anchor_in(statement).and_then(|anchor| self.graph.statement_of(anchor)) {
            let chain = vec![Step { link: Link::Start, at: self.line(anchor) }];
            return KeptLoop { at, communicates: true, chain, shortened: false, reaches_unknown_code: false };
        }
        let mut steps: Vec<(Link, Statement)> = Vec::new();
        let (mut link, mut is_direct, mut last) = (Link::Start, true, Role::Plain);
        for (node, role) in self.chain(statement) {
            last = role;
            // A function's first site only stands for its parameters and its result.
            let here = self.graph.statement_of(self.graph.site_of(node)).filter(|here| here.1 != 0);
            match role {
                Role::Read(_) if link != Link::Start => (link, is_direct) = (Link::Data, false),
                Role::Kept if link != Link::Start => link = Link::Control,
                _ => {}
            }
            if let Some(here) = here.filter(|&here| steps.last().is_none_or(|&(_, last)| last != here)) {
                steps.push((link, here));
                link = Link::Data;
            }
            if role == Role::Payload {
                link = Link::Message;
            }
        }
        let shortened = steps.len() > MOST_STEPS || self.chain(statement).count() > MOST_NODES;
        if steps.len() > MOST_STEPS {
            steps.drain(MOST_STEPS - 1..steps.len() - 1);
        }
        let mut chain: Vec<_> =
            steps.into_iter().map(|(link, statement)| Step { link, at: self.line(statement) }).collect();
        chain.dedup_by(|next, last| next.at == last.at && next.link == Link::Data);
        let purpose = self.needs.purpose(self.graph.kept[statement.0.index()][statement.1]);
        KeptLoop {
            at,
            communicates: is_direct && last == Role::Anchor && self.calls_in(statement),
            chain,
            shortened,
            reaches_unknown_code: purpose == self.graph.root(),
        }
    }

    fn calls_in(&self, (function, statement): Statement) -> bool {
        let statements = &self.program.functions[function.index()].statements;
        let mut expressions =
            statements[statement..statements[statement].end].iter().flat_map(|s| &s.expressions);
        expressions.any(|expression| expression.any(|op| matches!(op, Op::Call(..))))
    }

    /// The convergence test or the early exit to which a loop owes its place, if any.
    fn keeper(&self, kept: Statement) -> Option<(NoteKind, Statement)> {
        let mut is_numerical = false;
        for (node, role) in self.chain(kept) {
            let site = self.graph.site_of(node);
            let Some(here) = self.graph.statement_of(site) else { continue };
            match role {
                Role::Exit => return Some((NoteKind::EarlyExit, here)),
                Role::Read(read) => is_numerical |= self.graph.reads[read as usize].is_float,
                _ => continue,
            }
            let Some(steered) = self.loop_ended_by(here).filter(|&steered| steered != kept) else {
                continue;
            };
            let extent = self.extent(&self.graph.sites[self.graph.instance_of(site).first_site + steered.1]);
            let is_inside =
                |inner: &&Site| extent.contains(&inner.first) || self.graph.instance_of(inner).floating;
            // A test on integers, such as "nothing has changed", counts if messages in the loop steer.
            let converges = is_numerical || self.steering_messages.range(extent.clone()).next().is_some();
            if converges && self.running[&kept].iter().any(is_inside) && self.anchor_in(steered).is_some() {
                return Some((NoteKind::Convergence, steered));
            }
        }
        None
    }

    /// The loop whose own test a statement is, or that it may jump out of.
    fn loop_ended_by(&self, (id, test): Statement) -> Option<Statement> {
        let function = &self.program.functions[id.index()];
        let is_loop =
            |&index: &usize| matches!(&function.statements[index].kind, Kind::Loop(shape) if !shape.once);
        let the_loop = std::iter::once(test).chain(function.ancestors(test)).find(is_loop)?;
        let mut inside = test..function.statements[test].end;
        (the_loop == test || inside.any(|jump| control::leaves(function, jump, the_loop)))
            .then_some((id, the_loop))
    }
}

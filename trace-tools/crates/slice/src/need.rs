//! Marks everything that the anchors need, and remembers why.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::control;
use crate::graph::{Graph, Node, OUTSIDE, Read, Role, Site, Target, Write};
use crate::ir::{FunctionId, Kind, Program, StatementId, Storage};
use crate::pointers::{Place, Pointers};

pub struct Needs {
    /// For each needed node, the one that first needed it. The root is its own cause.
    causes: Vec<Option<Node>>,
    /// For each needed node, the anchor or exit for whose sake it is.
    purposes: Vec<Node>,
    /// Which nodes were needed before any printing was considered.
    essential: Vec<bool>,
}

impl Needs {
    pub fn has(&self, node: Node) -> bool {
        self.causes[node.index()].is_some()
    }

    pub fn purpose(&self, node: Node) -> Node {
        self.purposes[node.index()]
    }

    pub fn steers(&self, node: Node) -> bool {
        self.essential[node.index()]
    }

    /// From a needed node to the root.
    pub fn chain(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(node), |&node| self.causes[node.index()].filter(|&cause| cause != node))
    }
}

/// A step that a failed trial has to take back.
enum Change {
    Marked(Node),
    HalfOpened(Node),
    Advanced(Place, usize),
    Visited((usize, Place), usize),
}

pub struct Marker<'a> {
    program: &'a Program,
    graph: &'a Graph,
    pointers: &'a Pointers<'a>,
    /// The statements that are imagined to need no values. None stands for the code outside the sources.
    freed: FxHashSet<Option<StatementId>>,
    essential: Vec<bool>,
    causes: Vec<Option<Node>>,
    purposes: Vec<Node>,
    half_open: Vec<bool>,
    queue: VecDeque<Node>,
    /// Nodes that are one statement further from the root, with their causes. They wait until the queue is
    /// empty, which makes each chain as short as it can be.
    further: Vec<(Node, Node)>,
    /// For each place, its writers by `earliest`, and how many of them are marked.
    by_time: Vec<(Vec<u32>, usize)>,
    /// For each variable that has been followed, its writers by `first`.
    by_position: FxHashMap<Place, Vec<(u32, &'a Write)>>,
    predecessors: FxHashMap<FunctionId, Vec<Vec<usize>>>,
    /// For each instance and variable, the statements after which its value is known to be needed.
    visited: FxHashMap<(usize, Place), Vec<bool>>,
    journal: Option<Vec<Change>>,
}

impl<'a> Marker<'a> {
    /// Marks what the communication needs.
    pub fn new(
        program: &'a Program,
        graph: &'a Graph,
        pointers: &'a Pointers<'a>,
        freed: FxHashSet<Option<StatementId>>,
    ) -> Self {
        let by_time = graph.writers.iter().cloned().map(|mut writers| {
            writers.sort_by_key(|&write| graph.site_of(graph.writes[write as usize].node).earliest);
            (writers, 0)
        });
        let mut marker = Marker {
            program,
            graph,
            pointers,
            freed,
            essential: Vec::new(),
            causes: vec![None; graph.nodes.len()],
            purposes: vec![graph.root(); graph.nodes.len()],
            half_open: vec![false; graph.nodes.len()],
            queue: VecDeque::new(),
            further: Vec::new(),
            by_time: by_time.collect(),
            by_position: FxHashMap::default(),
            predecessors: FxHashMap::default(),
            visited: FxHashMap::default(),
            journal: None,
        };
        marker.need(graph.root(), graph.root());
        marker.spread(|_| true);
        marker.essential = marker.causes.iter().map(Option::is_some).collect();
        marker
    }

    pub fn finish(self) -> Needs {
        Needs { causes: self.causes, purposes: self.purposes, essential: self.essential }
    }

    fn note(&mut self, change: Change) {
        if let Some(journal) = &mut self.journal {
            journal.push(change);
        }
    }

    fn need(&mut self, node: Node, cause: Node) {
        let ((site, role), graph) = (self.graph.nodes[node.index()], self.graph);
        if self.causes[node.index()].is_some()
            || role.is_value() && self.freed.contains(&graph.statement_of(graph.site_of(cause)))
        {
            return;
        }
        // A function's first site only stands for its parameters and its result.
        if site == OUTSIDE || site == graph.nodes[cause.index()].0 || graph.site_of(node).statement == 0 {
            self.mark(node, cause);
        } else {
            self.further.push((node, cause));
        }
    }

    fn mark(&mut self, node: Node, cause: Node) {
        if self.causes[node.index()].is_some() {
            return;
        }
        let cause = match self.graph.nodes[node.index()].1 {
            Role::Gate(reason) if std::mem::replace(&mut self.half_open[node.index()], true) => reason,
            Role::Gate(_) => return self.note(Change::HalfOpened(node)),
            _ => cause,
        };
        self.causes[node.index()] = Some(cause);
        let is_purpose = matches!(self.graph.nodes[node.index()].1, Role::Anchor | Role::Exit);
        self.purposes[node.index()] = if is_purpose { node } else { self.purposes[cause.index()] };
        self.note(Change::Marked(node));
        self.queue.push_back(node);
    }

    /// Stops, and returns false, at a statement that may not be kept.
    fn spread(&mut self, may_keep: impl Fn(Node) -> bool) -> bool {
        while !self.queue.is_empty() || !self.further.is_empty() {
            while let Some(node) = self.queue.pop_front() {
                match self.graph.role(node) {
                    Role::Kept if !may_keep(node) => return false,
                    Role::Read(read) => self.need_writers(node, &self.graph.reads[read as usize]),
                    _ => {}
                }
                let graph = self.graph;
                graph.needed_by(node).for_each(|needed| self.need(needed, node));
            }
            for (node, cause) in std::mem::take(&mut self.further) {
                self.mark(node, cause);
            }
        }
        true
    }

    /// Needs a node too, unless that takes a statement which `may_keep` refuses, or a write to a file.
    pub fn try_need(&mut self, node: Node, may_keep: impl Fn(StatementId) -> bool) -> bool {
        let graph = self.graph;
        self.journal = Some(Vec::new());
        self.need(node, graph.root());
        let succeeded = self.spread(|kept| graph.statement_kept_by(kept).is_some_and(&may_keep));
        let journal = self.journal.take().filter(|_| !succeeded).unwrap_or_default();
        self.queue.clear();
        self.further.clear();
        for change in journal.into_iter().rev() {
            match change {
                Change::Marked(node) => self.causes[node.index()] = None,
                Change::HalfOpened(node) => self.half_open[node.index()] = false,
                Change::Advanced(place, marked) => self.by_time[place.index()].1 = marked,
                Change::Visited(key, statement) => self.visited.entry(key).or_default()[statement] = false,
            }
        }
        succeeded
    }

    /// Whether a statement is `own`, or only a block or an `if` in the same function.
    fn is_around(program: &Program, statement: StatementId, own: StatementId) -> bool {
        statement == own
            || statement.0 == own.0 && matches!(program.statement(statement).kind, Kind::Block | Kind::If)
    }

    /// Keeps the checks that cost no repeated work, such as those of the arguments and of the number of ranks.
    pub fn keep_free_checks(&mut self) {
        let (program, graph) = (self.program, self.graph);
        let repeating = graph.sites.iter().filter(|site| site.repeats());
        let repeated: FxHashSet<_> = repeating.filter_map(|site| graph.statement_of(site)).collect();
        for &failure in &graph.failures {
            let Some(own) = graph.statement_of(graph.site_of(failure)) else { continue };
            self.try_need(failure, |it| Self::is_around(program, it, own) || !repeated.contains(&it));
        }
    }

    /// Keeps what the program prints to the terminal where that is right and costs no other work.
    pub fn keep_free_messages(&mut self) {
        let (program, graph) = (self.program, self.graph);
        for &site in &graph.prints {
            let site = &graph.sites[site.index()];
            let Some(own) = graph.statement_of(site) else { continue };
            if self.causes[graph.instance_of(site).running.index()].is_some() {
                self.try_need(site.runs, |statement| Self::is_around(program, statement, own));
            }
        }
    }

    fn site_of_write(&self, write: u32) -> &'a Site {
        self.graph.site_of(self.graph.writes[write as usize].node)
    }

    fn need_writers(&mut self, node: Node, read: &Read) {
        let site = self.graph.site_of(node);
        let instance = self.graph.instance_of(site);
        if let (Target::Named { place, var: id }, Some(function)) = (read.target, instance.function)
            && let var = &self.program.vars[id.index()]
            && let (private, local) = (var.is_private(), var.storage == Storage::Automatic)
            && (private
                || !instance.floating && !self.program.uses_openmp && !self.graph.timeless[place.index()])
        {
            // All assignments in such a region are needed anyway.
            if private
                && control::is_parallel_counter(&self.program.functions[function.index()], site.statement, id)
            {
                return;
            }
            if !private {
                self.need_until(place, 0, node);
            }
            if self.follow_back(node, read.on_entry, place, function) && !local {
                self.need_until(place, self.graph.sites[instance.first_site].latest, node);
            }
            return;
        }
        for place in read.target.places(self.pointers) {
            let is_timeless = read.any_time || self.graph.timeless[self.pointers.root(place).index()];
            for other in self.pointers.overlapping(place) {
                self.need_until(other, if is_timeless { u32::MAX } else { site.latest }, node);
            }
        }
    }

    /// Needs the writes to a place that can happen by a given time.
    fn need_until(&mut self, place: Place, time: u32, cause: Node) {
        let before = self.by_time[place.index()].1;
        let mut marked = before;
        while let Some(&write) = self.by_time[place.index()].0.get(marked)
            && self.site_of_write(write).earliest <= time
        {
            self.need(self.graph.writes[write as usize].node, cause);
            marked += 1;
        }
        if marked != before {
            self.by_time[place.index()].1 = marked;
            self.note(Change::Advanced(place, before));
        }
    }

    /// Needs the assignments that reach a read along the control flow. Returns whether a way leads to
    /// the start of the function.
    fn follow_back(&mut self, read: Node, on_entry: bool, place: Place, id: FunctionId) -> bool {
        let (graph, function) = (self.graph, &self.program.functions[id.index()]);
        let site = graph.site_of(read);
        let first_site = graph.instance_of(site).first_site;
        let writers = self.by_position.remove(&place).unwrap_or_else(|| {
            let all = self.pointers.overlapping(place).flat_map(|place| &graph.writers[place.index()]);
            let mut writers: Vec<_> =
                all.map(|&write| (self.site_of_write(write).first, &graph.writes[write as usize])).collect();
            writers.sort_by_key(|&(position, _)| position);
            writers
        });
        let predecessors = self.predecessors.remove(&id).unwrap_or_else(|| control::predecessors(function));
        let mut visited =
            self.visited.remove(&(first_site, place)).unwrap_or_else(|| vec![false; predecessors.len()]);
        // The writes of a site, and of the functions that it calls.
        let writes_of = |site: &Site| {
            let from = writers.partition_point(|&(position, _)| position < site.first);
            let last = site.last;
            writers[from..]
                .iter()
                .take_while(move |&&(position, _)| position <= last)
                .map(|&(_, write)| write)
        };
        for write in writes_of(site).filter(|_| !on_entry) {
            let is_own =
                std::ptr::eq(graph.site_of(write.node), site) && matches!(write.target, Target::Named { .. });
            if !is_own || write.node < read || site.jumbled {
                self.need(write.node, read);
            }
        }
        let mut reaches_start = site.statement == 0;
        let inside = site.statement..function.statements[site.statement].end;
        let mut stack = match (function.statements[0].unordered, on_entry) {
            (true, _) => (0..predecessors.len()).collect(),
            // A `do` loop is entered at its body.
            (_, true) => predecessors[inside.clone()].concat(),
            _ => predecessors[site.statement].clone(),
        };
        stack.retain(|before| !on_entry || !inside.contains(before));
        while let Some(statement) = stack.pop() {
            if std::mem::replace(&mut visited[statement], true) {
                continue;
            }
            self.note(Change::Visited((first_site, place), statement));
            let earlier = &graph.sites[first_site + statement];
            let mut is_killed = false;
            for write in writes_of(earlier) {
                self.need(write.node, read);
                is_killed |= write.kills
                    && matches!(write.target, Target::Named { .. })
                    && std::ptr::eq(graph.site_of(write.node), earlier);
            }
            if !is_killed {
                reaches_start |= statement == 0;
                stack.extend(&predecessors[statement]);
            }
        }
        self.by_position.insert(place, writers);
        self.predecessors.insert(id, predecessors);
        self.visited.insert((first_site, place), visited);
        reaches_start
    }
}

//! The dependence graph. An edge says "if this is needed, so is that".
//!
//! A function is analysed once per call where the budget allows; each such copy is an *instance*, and
//! a statement in an instance is a *site*. The text is shared, though: a statement that one instance
//! needs runs in every instance that runs, and must be safe to run there.

use rustc_hash::FxHashMap;

use crate::ir::{FunctionId, StatementId, StubId, VarId, ids};
use crate::pointers::{Extent, Place, Pointers, Ptr};

ids!(Node, SiteId, InstanceId);

/// Stands for the C runtime and for libraries: it initialises globals and calls `main` and callbacks.
pub const OUTSIDE: SiteId = SiteId::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// Needed only when both edges into it are. The one from this node is the reason to give.
    Gate(Node),
    /// Needs the writes that `Graph::reads[_]` may see. These edges are found on demand.
    Read(u32),
    /// What a function returns.
    Result,
    /// Every call of a function has to run.
    Demand,
    /// The data of a message.
    Payload,
    /// A statement stays in the text.
    Kept,
    /// A call always runs: it communicates, or may do anything.
    Anchor,
    /// A call may end the program.
    Exit,
}

pub struct Site {
    pub instance: InstanceId,
    pub statement: usize,
    /// Needed if it runs in the slice, whether or not its values matter.
    pub runs: Node,
    /// Its positions in a walk through `main`, with the calls that it makes.
    pub first: u32,
    pub last: u32,
    /// The same, widened to the outermost loop. A write matters only to reads that can come later.
    pub earliest: u32,
    pub latest: u32,
    /// Its own writes may come before its own reads.
    pub jumbled: bool,
}

pub struct Instance {
    pub function: Option<FunctionId>,
    pub first_site: usize,
    /// Some call of it runs.
    pub running: Node,
    /// It has an effect that matters, so every call of it has to run.
    pub demanded: Node,
    /// It may run at any time: it has several callers, or is called by one that has.
    pub floating: bool,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// A scalar variable, by name. Its assignments are followed through the control flow.
    Named {
        place: Place,
        var: VarId,
    },
    Through(Ptr, Extent),
}

pub struct Read {
    pub target: Target,
    /// It may happen long after its site.
    pub any_time: bool,
    pub is_float: bool,
    /// It happens before its statement starts, and not again in a loop's further passes.
    pub on_entry: bool,
}

pub struct Write {
    pub node: Node,
    pub target: Target,
    /// It certainly replaces the whole value.
    pub kills: bool,
    /// The `printf` format of a string that it writes.
    pub format: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Remark {
    Wildcard,
    Poll,
    Clock,
    UnknownFunction,
    MpiIo,
    FileWritten,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<(SiteId, Role)>,
    pub edges: Vec<(Node, Node)>,
    /// Once the edges are sorted: where those from each node start.
    starts: Vec<u32>,
    pub sites: Vec<Site>,
    pub instances: Vec<Instance>,
    pub reads: Vec<Read>,
    pub writes: Vec<Write>,
    /// For each place, the writes to it.
    pub writers: Vec<Vec<u32>>,
    /// For each place, whether other ranks or MPI may touch it at any time.
    pub timeless: Vec<bool>,
    /// For each function and statement: it stays in the text.
    pub kept: Vec<Vec<Node>>,
    /// For each stub: the call stays as it is.
    pub armed: Vec<Node>,
    /// The stubs that a site holds.
    pub stubs: Vec<(StubId, SiteId)>,
    /// Each call of a function that has source.
    pub calls: Vec<(SiteId, InstanceId)>,
    /// The failures of the checks that are taken to pass. A check whose failure is needed still works.
    pub failures: Vec<Node>,
    /// For each statement before which a skeleton may charge, and each of its sites: the skeleton gets there.
    pub arrivals: FxHashMap<StatementId, Vec<Node>>,
    /// For each such statement, and each statement in it: that one's size is known there.
    pub sizes: FxHashMap<(StatementId, usize), Node>,
    /// Sites that print to the terminal.
    pub prints: Vec<SiteId>,
    /// What to tell the user about a call, and the node that decides whether it applies.
    pub remarks: Vec<(Remark, String, Node)>,
}

impl Graph {
    pub fn node(&mut self, site: SiteId, role: Role) -> Node {
        self.nodes.push((site, role));
        Node::new(self.nodes.len() - 1)
    }

    pub fn needs(&mut self, from: Node, to: impl IntoIterator<Item = Node>) {
        self.edges.extend(to.into_iter().map(|to| (from, to)));
    }

    /// A node that is needed once both of these are.
    pub fn gate(&mut self, site: SiteId, both: [Node; 2]) -> Node {
        let gate = self.node(site, Role::Gate(both[0]));
        self.edges.extend(both.map(|from| (from, gate)));
        gate
    }

    /// Makes [`Self::needed_by`] work. No edge may be added afterwards.
    pub fn sort_edges(&mut self) {
        self.edges.sort_by_key(|&(from, _)| from);
        self.starts = vec![0; self.nodes.len() + 1];
        for (from, _) in &self.edges {
            self.starts[from.index() + 1] += 1;
        }
        for index in 1..self.starts.len() {
            self.starts[index] += self.starts[index - 1];
        }
    }

    pub fn needed_by(&self, node: Node) -> impl Iterator<Item = Node> {
        let edges = self.starts[node.index()] as usize..self.starts[node.index() + 1] as usize;
        self.edges[edges].iter().map(|&(_, to)| to)
    }

    pub fn role(&self, node: Node) -> Role {
        self.nodes[node.index()].1
    }

    /// The node that says whether a statement stays in the text.
    pub fn kept(&self, (function, statement): StatementId) -> Node {
        self.kept[function.index()][statement]
    }

    /// The statement that a node of [`Self::kept`] stands for.
    pub fn statement_kept_by(&self, node: Node) -> Option<StatementId> {
        let function = self.kept.partition_point(|kept| kept[0] <= node).checked_sub(1)?;
        let statement = node.index() - self.kept[function][0].index();
        (statement < self.kept[function].len()).then_some((FunctionId::new(function), statement))
    }

    pub fn root(&self) -> Node {
        self.sites[OUTSIDE.index()].runs
    }

    pub fn site_of(&self, node: Node) -> &Site {
        &self.sites[self.nodes[node.index()].0.index()]
    }

    pub fn instance_of(&self, site: &Site) -> &Instance {
        &self.instances[site.instance.index()]
    }

    /// The function and statement of a site.
    pub fn statement_of(&self, site: &Site) -> Option<StatementId> {
        Some((self.instance_of(site).function?, site.statement))
    }
}

impl Site {
    /// Whether it may run more than once.
    pub fn repeats(&self) -> bool {
        (self.earliest, self.latest) != (self.first, self.last)
    }
}

impl Role {
    /// Whether it stands for a value that a statement uses.
    pub fn is_value(self) -> bool {
        matches!(self, Self::Read(_) | Self::Result)
    }
}

impl Target {
    pub fn places(self, pointers: &Pointers) -> Vec<Place> {
        match self {
            Self::Named { place, .. } => vec![place],
            Self::Through(address, extent) => {
                pointers.targets(address).iter().map(|&place| pointers.touched(place, extent)).collect()
            }
        }
    }
}

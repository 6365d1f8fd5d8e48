//! The stacks of a thread's calls as one tree, with the machine code of each frame where the binary is at hand.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use trace_format::{Frame, Function, ModuleId};
use trace_load::symbols::Location;
use trace_load::symbols::loops::{CallId, ControlFlow, Way};
use trace_load::{Rank, Run};

use super::calls::{Calls, frames_at};

/// A place in [`CallTree::nodes`]. A node comes after its parent, and after the siblings that were called first.
pub type NodeId = usize;

/// Stands for whatever called the outermost frames, perhaps many times.
pub const TOP: NodeId = 0;
/// The one child of [`TOP`]. Its children are the outermost frames.
pub const ROOT: NodeId = 1;

/// A call that a frame makes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Place {
    Outside,
    Frame(Frame),
    /// The end of every stack.
    Mpi(Function),
}

/// A call instruction, and the function that has it.
#[derive(Clone)]
pub struct Instruction {
    pub module: ModuleId,
    pub flow: Arc<ControlFlow>,
    pub call: CallId,
}

impl Instruction {
    /// The same for all the instructions of one function.
    pub fn function(&self) -> *const ControlFlow {
        Arc::as_ptr(&self.flow)
    }

    pub fn return_address(&self) -> u64 {
        self.flow.return_address(self.call)
    }
}

pub struct Node {
    pub place: Place,
    pub instruction: Option<Instruction>,
    pub children: Vec<NodeId>,
}

pub struct CallTree {
    pub nodes: Vec<Node>,
    /// By kind of call: its nodes from [`TOP`] down to its MPI function.
    pub paths: Vec<Vec<NodeId>>,
}

impl CallTree {
    pub fn of(run: &Run, calls: &Calls<'_>) -> Self {
        let outside = |children| Node { place: Place::Outside, instruction: None, children };
        let mut nodes = vec![outside(vec![ROOT]), outside(Vec::new())];
        let (mut known, mut paths) = (FxHashMap::default(), Vec::new());
        for kind in &calls.kinds {
            let frames = frames_at(calls.rank, kind.site).iter().rev();
            let mut path = vec![TOP, ROOT];
            for place in frames.cloned().map(Place::Frame).chain([Place::Mpi(kind.function)]) {
                let parent = path[path.len() - 1];
                path.push(*known.entry((parent, place)).or_insert_with_key(|(_, place)| {
                    let (id, instruction) = (nodes.len(), instruction_at(run, calls.rank, place));
                    nodes.push(Node { place: place.clone(), instruction, children: Vec::new() });
                    nodes[parent].children.push(id);
                    id
                }));
            }
            paths.push(path);
        }
        Self { nodes, paths }
    }

    /// Whether machine code says how a node's children follow each other.
    pub fn has_code_below(&self, parent: NodeId) -> bool {
        let mut children = self.nodes[parent].children.iter().map(|&child| &self.nodes[child]);
        let function = |node: &Node| node.instruction.as_ref().map(Instruction::function);
        match parent {
            TOP => false,
            // Outermost frames in several functions are those of paths that are cut short.
            ROOT => children
                .next()
                .and_then(function)
                .is_some_and(|first| children.all(|it| function(it) == Some(first))),
            _ => children.all(|child| child.instruction.is_some() || matches!(child.place, Place::Mpi(_))),
        }
    }

    /// How control gets from one child to another of a node that [has code below](Self::has_code_below) it.
    ///
    /// Children in different functions come from a call through a pointer, or from a function that ends by
    /// jumping to the other. Where the code allows both, the order of their first calls is that of the jump.
    pub fn way(&self, from: NodeId, to: NodeId) -> Way {
        let is_tail_call = match (&self.nodes[from].instruction, &self.nodes[to].instruction) {
            (Some(one), Some(next)) if one.function() == next.function() => {
                return one.flow.way(one.call, next.call);
            }
            (Some(one), _) if !one.flow.may_end_in_tail_call(one.call) => false,
            (Some(one), Some(next)) if next.flow.may_end_in_tail_call(next.call) => {
                one.flow.has_tail_call_to(&next.flow) || (!next.flow.has_tail_call_to(&one.flow) && from < to)
            }
            (Some(_), _) => true,
            (None, Some(_)) => false,
            // A language's bindings may make several MPI calls for one of the program's.
            (None, None) => from < to,
        };
        if is_tail_call { Way::Forward } else { Way::Out }
    }

    /// The function and line of a node that is a frame.
    pub fn location(&self, run: &Run, rank: &Rank, node: NodeId) -> Option<Arc<Location>> {
        match &self.nodes[node].place {
            Place::Frame(Frame::Native { module, address }) => {
                let module = rank.trace.definitions.modules.get(module)?;
                run.symbols.binaries.frames(module, *address).last().cloned()
            }
            Place::Frame(Frame::Source { function, file, line }) => {
                let (file, line) = (Some(file.clone()), Some(*line));
                Some(Arc::new(Location { caller: function.clone(), file, line, address: None }))
            }
            Place::Outside | Place::Mpi(_) => None,
        }
    }
}

fn instruction_at(run: &Run, rank: &Rank, place: &Place) -> Option<Instruction> {
    let &Place::Frame(Frame::Native { module, address }) = place else { return None };
    let flow = run.symbols.binaries.control_flow(rank.trace.definitions.modules.get(&module)?, address)?;
    Some(Instruction { module, call: flow.call_at(address)?, flow })
}

//! The state that all parts of the lowering share.

use rustc_hash::FxHashMap;

use super::callees::{Callee, IndirectCall};
use super::file_uses::Files;
use super::transfers::Messages;
use crate::graph::{Graph, InstanceId, Node, OUTSIDE, SiteId};
use crate::ir::{Constant, FunctionId, Program, StatementId, SymbolId, VarId};
use crate::pointers::{Place, Pointers, Ptr};

/// The statements before which a skeleton may charge, each with those whose sizes it may need there.
pub type Wanted = FxHashMap<StatementId, Vec<usize>>;

/// Where in the program the lowering is.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub site: SiteId,
    /// The expression may be skipped although its statement runs.
    pub conditional: bool,
    /// Every rank comes here exactly once, unless it has ended; or once in each pass through `repeater`.
    pub certain: bool,
    pub repeater: Option<SiteId>,
    /// The outermost loop, as an index into `rounds`.
    pub round: Option<usize>,
    /// What is read is read once, before the statement starts.
    pub on_entry: bool,
}

pub(super) const NOWHERE: Context = Context {
    site: OUTSIDE,
    conditional: true,
    certain: false,
    repeater: None,
    round: None,
    on_entry: false,
};

pub(super) struct Lowerer<'p> {
    pub program: &'p Program,
    pub precision: Precision,
    pub wanted: Wanted,
    pub coarse_heap: Vec<Place>,
    pub graph: Graph,
    pub pointers: Pointers<'p>,
    /// For each function, whether each call gets an instance of its own.
    pub copied: Vec<bool>,
    pub shared: FxHashMap<FunctionId, Callee>,
    pub at: Context,
    pub position: u32,
    /// The first and last position of each outermost loop, and the loop of each site.
    pub rounds: Vec<(u32, u32)>,
    pub round_of: Vec<Option<usize>>,
    /// Counts what must not run under a wrong condition: accesses, divisions, writes and calls.
    pub hazards: usize,
    pub variables: FxHashMap<(InstanceId, VarId), Place>,
    pub constants: FxHashMap<Place, Constant>,
    /// The objects that stand for the library's own state, by name.
    pub states: FxHashMap<&'static str, Place>,
    pub functions: FxHashMap<SymbolId, Place>,
    pub function_at: FxHashMap<Place, SymbolId>,
    pub variadic: FxHashMap<InstanceId, Place>,
    pub indirect: Vec<IndirectCall>,
    /// Everything that unknown code can reach. All of it is needed, always. A pointer that comes from
    /// unknown code therefore needs to point only to the state `UNKNOWN`, which stands for all of it.
    pub escaped: Ptr,
    /// The program has parts that were not given, which can use its globals and functions by name.
    pub incomplete: bool,
    pub uses_errno: bool,
    /// The sites that allocate each object, and the calls that release one.
    pub allocations: Vec<(Place, SiteId)>,
    pub releases: Vec<(Ptr, Node)>,
    pub files: Files,
    pub messages: Messages,
}

pub(super) const UNKNOWN: &str = "unknown";

pub(super) const CONSOLE: &str = "console";

pub(super) const STDIN: &str = "stdin";

pub(super) const ERRNO: &str = "errno";

/// Written by each call that ends the program, and read by all that must not happen afterwards.
pub(super) const ALIVE: &str = "alive";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Precision {
    Full,
    /// For thousands of allocations that all point to each other: the heap is a few objects.
    Coarse,
}

//! The uses of files that the lowering has met.

use rustc_hash::FxHashMap;

use crate::graph::{Node, SiteId};
use crate::pointers::{Place, Ptr};

#[derive(Default)]
pub struct Files {
    pub literals: FxHashMap<Place, String>,
    pub uses: Vec<Use>,
    /// For each call that writes to a stream: the stream, the site, and the data.
    pub outputs: Vec<(Option<Ptr>, SiteId, Node)>,
}

/// A use of a file by name.
pub(super) struct Use {
    /// None for any file.
    pub path: Option<Ptr>,
    pub real: Node,
    pub reads: bool,
    pub writes: bool,
    /// All ranks of a communicator open it together, though perhaps at different sites.
    pub collective: bool,
    /// By an unknown function, which can do so only if it is handed something of the program's.
    pub unless_opaque: Option<Ptr>,
}

/// The start and the end of a file's name, without its folder. Either may be empty.
pub(super) type Pattern = (String, String);

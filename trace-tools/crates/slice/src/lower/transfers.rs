//! The sends and receives that the lowering has met.

use super::alignment::Frequency;
use super::mpi_table::Family;
use crate::graph::{Graph, Node, OUTSIDE, Role, SiteId};
use crate::ir::Constant;
use crate::pointers::{Pointers, Ptr};

/// What all ranks of a collective agree on, as far as it is constant.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Envelope {
    pub root: Option<i64>,
    /// For a reduction, its operation.
    pub reduction: Option<Option<Constant>>,
    pub world: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    /// The collective, or nothing for point-to-point.
    pub operation: String,
    pub family: Family,
    pub tag: Option<i64>,
    /// For a collective, whose counts must agree.
    pub bytes: Option<u64>,
    pub envelope: Envelope,
}

impl Signature {
    pub(super) fn matches(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.is_none() || b.is_none() || a == b
        }
        let family = |signature: &Self| Some(signature.family).filter(|&family| family != Family::Any);
        let reduction = |signature: &Self| signature.envelope.reduction.clone().flatten();
        self.operation == other.operation
            && agree(family(self), family(other))
            && agree(self.tag, other.tag)
            && agree(self.bytes, other.bytes)
            && agree(self.envelope.root, other.envelope.root)
            && agree(reduction(self), reduction(other))
    }
}

pub(super) struct Transfer {
    pub signature: Signature,
    pub site: SiteId,
    pub frequency: Frequency,
    pub sent: Option<Node>,
    pub received: Option<Node>,
}

pub struct Messages {
    pub transfers: Vec<Transfer>,
    /// Needs the data of every send.
    pub everything: Node,
    /// The calls after which one rank can rely on what another has done.
    pub sites: Vec<SiteId>,
    /// Each `MPI_Finalize`, and its check that the program has not ended.
    pub finalizations: Vec<(Node, Node)>,
    pub finalize_sites: Vec<SiteId>,
    pub windows: Ptr,
    /// Windows and persistent buffers.
    pub timeless: Ptr,
    /// Pointers in messages, which mean something again when they come back.
    pub carried: Ptr,
    /// The objects whose addresses may be built into a datatype, and whether any such type is made.
    pub displaced: Ptr,
    pub has_displacements: bool,
    /// The buffers of derived types that are not yet known to reach those objects.
    pub derived: Vec<Ptr>,
}

impl Messages {
    pub fn new(graph: &mut Graph, pointers: &mut Pointers) -> Self {
        Self {
            transfers: Vec::new(),
            everything: graph.node(OUTSIDE, Role::Plain),
            sites: Vec::new(),
            finalizations: Vec::new(),
            finalize_sites: Vec::new(),
            windows: pointers.pointer(),
            timeless: pointers.pointer(),
            carried: pointers.pointer(),
            displaced: pointers.pointer(),
            has_displacements: false,
            derived: Vec::new(),
        }
    }
}

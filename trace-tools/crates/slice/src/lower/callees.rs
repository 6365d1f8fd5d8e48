//! The functions that have been lowered, and the calls whose targets are not yet known.

use rustc_hash::FxHashSet;

use super::value::Value;
use crate::graph::{InstanceId, Node, SiteId};
use crate::pointers::{Place, Ptr};

/// A parameter or a result: for each leaf, whether it is needed and where it points.
#[derive(Clone)]
pub struct Slot {
    pub leaves: Vec<(Node, Ptr)>,
    pub is_struct: bool,
}

impl Slot {
    pub fn value(&self) -> Value {
        let mut leaves: Vec<_> =
            self.leaves.iter().map(|&(node, to)| Value::of(vec![node], Some(to))).collect();
        if self.is_struct { Value { leaves, ..Value::default() } } else { leaves.remove(0) }
    }
}

#[derive(Clone)]
pub struct Callee {
    pub instance: InstanceId,
    /// With one more at the end for the arguments of `...`.
    pub parameters: Vec<Slot>,
    pub result: Slot,
}

pub struct IndirectCall {
    pub site: SiteId,
    pub target: Ptr,
    pub arguments: Vec<Value>,
    pub result: (Node, Ptr),
    pub bound: FxHashSet<Place>,
}

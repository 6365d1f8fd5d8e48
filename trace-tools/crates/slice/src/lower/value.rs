//! What the lowering knows of the value of an expression.

use crate::graph::Node;
use crate::ir::Constant;
use crate::pointers::Ptr;

#[derive(Clone, Default)]
pub struct Value {
    /// What is needed for it to be right.
    pub inputs: Vec<Node>,
    /// Integers have one too: they may hold an address, or a file descriptor.
    pub pointer: Option<Ptr>,
    pub constant: Option<Constant>,
    /// For a struct, its scalars and arrays in order, in place of the above.
    pub leaves: Vec<Value>,
}

impl Value {
    pub fn pointing(pointer: Ptr) -> Self {
        Self { pointer: Some(pointer), ..Self::default() }
    }

    pub fn of(inputs: Vec<Node>, pointer: Option<Ptr>) -> Self {
        Self { inputs, pointer, ..Self::default() }
    }

    pub fn integer(&self) -> Option<i64> {
        if let Some(Constant::Integer(number)) = self.constant { Some(number) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Some(Constant::Text(text)) = &self.constant { Some(text) } else { None }
    }
}

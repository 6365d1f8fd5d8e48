//! What decides whether a derived datatype may be used: whether it is committed or freed, and what it is made of.

use rustc_hash::FxHashMap;

use crate::abi::{BasicType, Handle};

/// The basic types in a datatype.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Empty,
    Only(&'static BasicType),
    Mixed,
    Unknown,
}

impl Content {
    /// That of a datatype with both parts.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Empty, content) | (content, Self::Empty) => content,
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }
}

/// What is known of a datatype.
#[derive(Clone, Copy)]
pub struct TypeTraits {
    pub is_committed: bool,
    pub content: Content,
    /// Whether it was made without displacements, which may lead to other variables, and so describes parts of one array.
    pub is_one_array: bool,
}

impl TypeTraits {
    /// Those of a datatype that we did not see being made. They forbid nothing.
    pub const UNKNOWN: Self = Self { is_committed: true, content: Content::Unknown, is_one_array: false };

    pub fn of_basic(basic: &'static BasicType) -> Self {
        Self { is_committed: true, content: Content::Only(basic), is_one_array: true }
    }
}

/// The live ones, each with how often the application has been given its handle.
#[derive(Default)]
pub struct DerivedTypes(FxHashMap<Handle, (TypeTraits, u64)>);

impl DerivedTypes {
    pub fn get(&self, handle: Handle) -> Option<TypeTraits> {
        self.0.get(&handle).map(|(traits, _)| *traits)
    }

    /// Notes a new one. Another thread may have freed one with the same handle, and not have said so yet.
    pub fn made(&mut self, handle: Handle, traits: TypeTraits) {
        let (known, references) = self.0.entry(handle).or_insert((traits, 0));
        (*known, *references) = (traits, *references + 1);
    }

    /// Notes one that a query has given out. It may be a copy, or a second reference.
    pub fn handed_out(&mut self, handle: Handle) {
        self.0.entry(handle).or_insert((TypeTraits::UNKNOWN, 0)).1 += 1;
    }

    pub fn committed(&mut self, handle: Handle) {
        self.0.entry(handle).and_modify(|(traits, _)| traits.is_committed = true);
    }

    pub fn freed(&mut self, handle: Handle) {
        match self.0.get_mut(&handle) {
            Some((_, references @ 2..)) => *references -= 1,
            _ => drop(self.0.remove(&handle)),
        }
    }
}

//! Shows the values that the analyses return. Nothing here runs an analysis.

pub mod page;
pub mod text;
pub mod words;

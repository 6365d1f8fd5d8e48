//! The questions that a run can answer. Each analysis returns a plain value and prints nothing.

pub mod dump;
pub mod info;
pub mod matrix;
pub mod profile;
pub mod totals;

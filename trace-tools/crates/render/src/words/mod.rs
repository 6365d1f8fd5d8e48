//! Puts the values of the analyses into English, for tables, JSON and the page alike.

pub mod advice;
mod calls;
pub mod check;
pub mod code;
mod early_end;
pub mod explore;
mod faults;
pub mod model;
mod one_sided;
pub(crate) mod problems;
mod resources;
pub mod scale;
pub mod simulation;
pub mod slice;
mod threads;
mod verdict;
mod wrong_calls;

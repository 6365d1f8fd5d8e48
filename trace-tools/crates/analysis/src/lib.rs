//! The questions that a run can answer. Each analysis returns a plain value and prints nothing.

pub mod advise;
pub mod balance;
pub mod barriers;
pub mod counters;
pub mod dump;
pub mod efficiency;
pub mod info;
pub mod iterations;
pub mod jobs;
pub mod matrix;
mod mend;
pub mod moved;
pub mod overview;
pub mod own_cost;
pub mod partners;
pub mod paths;
mod processors;
pub mod profile;
pub mod recorded;
pub mod regions;
pub mod resources;
pub mod samples;
mod spans;
pub mod threads;
pub mod totals;
pub mod waits;

//! What every layer of the tool uses, and none of which knows a run.

pub mod atomic_file;
pub mod embedded;
pub mod numbering;
pub mod order;
pub mod progress;
pub mod small_map;
pub mod text;
pub mod threads;
pub mod units;

//! From a folder of files to one [`Run`]: its ranks, their common clock and their communicators.
//!
//! Opening a run reads headers and definitions, and keeps no file open. Events are read when asked
//! for: a [`Stream`] gives a rank's in order, and [`Rank::read`] gives one block, for parallel folds.
//! Damage never stops the reading. It is noted, and comes out of [`Run::warnings`].

mod clocks;
mod comms;
pub mod exchange;
mod filter;
mod filter_check;
pub mod folder;
mod pool;
mod rank;
mod retention;
mod run;
pub mod runs;
pub mod settings;
mod shared;
mod stream;
pub mod symbols;
mod warnings;

pub use clocks::{PREDICTED_RUN, SIMULATED_RUN, is_predicted};
pub use comms::{Comms, Communicator, GlobalComm};
pub use filter::{Filter, Functions, Pattern, RankFilter};
pub use rank::Rank;
pub use run::{Run, synthetic};
pub use runs::{Choice, RunSummary};
pub use shared::{OtherRanks, agree, collect};
pub use stream::{Gap, Item, Stream};

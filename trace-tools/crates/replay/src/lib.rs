//! The one matcher: it pairs each send with its receive and gathers each collective, by MPI's rules.
//!
//! The lower layer knows one rank at a time. A [`Plan`] is a first pass that learns how wildcards and
//! cancellations turn out. A [`Walk`] gives a rank's calls as its threads enter and leave them, and a
//! namer names each operation in them by its [`Envelope`] or [`Instance`], or gives the [`Reason`] why
//! it has none. Queues pair the operations of each envelope.
//!
//! The upper layer is [`replay`]: a state machine per rank, which an analysis joins as a [`Client`].
//! The client stamps each operation as it begins. The call that ends an operation is held until the
//! partner's stamp is there, or cannot come. Ranks share no state, so they can be spread over the
//! workers of an [`Exchange`](trace_load::exchange::Exchange), and every spread gives the same answers.
//!
//! Only what is in flight is kept. Clocks never decide which send matches which receive.

mod census;
mod channels;
mod client;
pub mod clocks;
mod collective_matcher;
pub mod completion;
mod envelope;
pub mod idle_polls;
mod locks;
mod lookahead;
mod machine;
mod namer;
mod pending_ops;
mod plan;
mod queues;
mod repair;
mod requests;
mod router;
mod schedule;
mod skim;
mod standstill;
mod turn;
mod walk;
mod worker_message;

pub use envelope::{Cargo, Envelope, Instance, Reason};

use channels::{Channels, Meeting, Ticket};
pub use client::{Client, Ended, Group, Interest, Operation, Partner, Patience, Side, Slot, Tally};
pub use completion::Scope;
pub use lookahead::Uses;
use namer::Namer;
pub use plan::Plan;
use requests::Requests;
pub use schedule::replay;
pub use skim::Skim;
pub use standstill::{Held, Release};
use turn::Turn;
pub use turn::{Place, Role, Start};
pub use walk::{Step, Walk};

/// About how many ranks' states fit into a core's own cache.
const CACHED_RANKS: usize = 128;

#[cfg(test)]
mod tests;

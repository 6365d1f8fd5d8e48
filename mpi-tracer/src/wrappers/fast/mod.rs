//! The [shortcuts](crate::intercept::shortcut) of the commonest functions. Each gives the event that the
//! general wrapper of its function would, or `None` before it has done anything.

mod probes;
mod transfers;
mod waits;

pub use probes::Probe;
pub use transfers::{Receive, Send, StartReceive, StartSend};
pub use waits::{Test, TestAll, TestAny, Wait, WaitAll, WaitAny};

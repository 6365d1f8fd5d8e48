//! What a check of one rank's own calls implements.

use serde::Serialize;
use serde::de::DeserializeOwned;
use trace_format::{Action, Event};
use trace_load::Rank;
use trace_replay::Ended;

use crate::collector::Collector;
use crate::stamp::Stamp;

/// Looks for one kind of mistake in a rank's own calls. Each rank has a value of its own, which is sent
/// to the first worker after the replay.
pub(crate) trait Inspector: Default + Serialize + DeserializeOwned {
    /// Sees an action of a call that has returned. Every action of the run comes here, so most should cost nothing.
    fn see(&mut self, rank: &Rank, event: &Event<'_>, action: &Action, found: &mut Collector<'_>);

    /// Sees the operations that a call has ended, with their partners. It comes after that call's actions.
    #[inline(always)]
    fn end(&mut self, _ended: Ended<'_, Stamp>, _found: &mut Collector<'_>) {}

    /// Concludes after the replay. With each rank's value comes whether it saw all of a rank that finished.
    fn finish(_ranks: &[(&Self, bool)], _found: &mut Collector<'_>) {}
}

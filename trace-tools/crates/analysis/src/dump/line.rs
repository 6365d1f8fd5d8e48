//! One line of a dump.

use serde_json::Value;
use trace_format::{Event, WorldRank};
use trace_load::Gap;
use trace_load::symbols::Location;

/// One line of a dump.
pub enum Line<'a> {
    /// A call.
    Call(Call<'a>),
    /// Events of a rank that cannot be read.
    Gap(WorldRank, Gap),
}

/// A call, or a fold of failed polls.
pub struct Call<'a> {
    /// Who made it.
    pub rank: WorldRank,
    /// The call.
    pub event: Event<'a>,
    /// Whether it returned.
    pub finished: bool,
    /// From where.
    pub site: &'a Location,
    /// The regions that were open, with `/` between them.
    pub region: &'a str,
    /// What it did.
    pub actions: Vec<Described>,
}

/// An action's name, and those of its fields that say something.
pub type Described = (&'static str, Vec<(&'static str, Value)>);

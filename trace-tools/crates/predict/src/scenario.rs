//! What a replay is given, and what comes of it.

use std::ops::Range;

use trace_analysis::balance::Balance;
use trace_analysis::barriers::Needless;
use trace_format::{Event, Nanos, WorldRank};

use super::moment::{LANES, Lanes, Moment};
use super::network::Network;

/// A machine, and what is imagined about the program.
pub struct Scenario {
    pub network: Network,
    /// How many times as fast it computes.
    pub speed: f64,
    /// What each lane adds to the network's latency.
    pub extra: Lanes,
    /// Which of the calls that have no price take no time either.
    pub free: Free,
    pub balance: Option<Balance>,
    pub needless: Option<Needless>,
    /// The machine that the run was traced on, if each call is to stall or stray from its price as it did there.
    pub traced: Option<Network>,
    /// Whether the tracer's own cost stays in the computation.
    pub keeps_tracer: bool,
    /// Whether each rank's times are its own, as a skeleton's are, so that they do not tell who waited for whom.
    pub has_own_clocks: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Free {
    Nothing,
    Communication,
    Everything,
}

impl Scenario {
    pub fn new(network: Network) -> Self {
        Self {
            network,
            speed: 1.0,
            extra: [0.0; LANES],
            free: Free::Nothing,
            balance: None,
            needless: None,
            traced: None,
            keeps_tracer: false,
            has_own_clocks: false,
        }
    }
}

/// The time between a call and the last.
#[derive(Clone, Copy, Default)]
pub struct Before {
    /// The predicted computation.
    pub computation: f64,
    /// The measured time between the polls of a loop that only waits.
    pub idle: Nanos,
}

/// Is told the predicted times.
pub trait Observer: Send {
    /// A thread's next event, with what came before it. Failed polls and markers get their
    /// times with the next call.
    fn event(&mut self, rank: WorldRank, event: &Event<'_>, before: Before, times: Option<Range<f64>>);
}

/// Where one rank's predicted time goes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub computation: f64,
    pub overhead: f64,
    pub transfer: f64,
    pub waiting: f64,
    pub stalls: f64,
    /// In calls that keep their measured time.
    pub unmodelled: f64,
}

/// What comes of a replay.
#[derive(Default)]
pub struct Replayed {
    /// In the order of the ranks.
    pub ranks: Vec<Outcome>,
    /// The operations that kept their measured time for want of a partner.
    pub unmatched: u64,
    /// The sends that would have waited for ever.
    pub deadlocks: u64,
    /// How often a rank passed a barrier that was removed.
    pub barriers: u64,
}

/// One rank's predicted run time.
pub struct Outcome {
    pub rank: WorldRank,
    pub start: f64,
    pub end: Moment,
    pub spent: Spent,
}

impl Outcome {
    pub fn duration(&self, lane: usize) -> f64 {
        self.end.at.of(lane) - self.start
    }
}

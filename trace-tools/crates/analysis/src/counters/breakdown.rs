//! Cycles per instruction by cause, after PerfExpert: each event's count times what one costs.
//!
//! A processor overlaps these costs, so each part is an upper bound and their sum may pass the whole.

use serde::Serialize;

use super::Counts;

/// What cycles are spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Loads that miss a cache.
    Data,
    /// Instructions that miss a cache.
    InstructionFetch,
    /// Branches, and their mispredictions.
    Branches,
    /// Misses in the translation of addresses.
    Tlb,
    /// Floating-point arithmetic.
    FloatingPoint,
}

/// The cycles that one event costs on a typical server processor, under each cause. Where there
/// are several names, the first that was counted holds.
const COSTS: &[(Cause, &[&str], f64)] = &[
    (Cause::Data, &["L1-dcache-loads"], 0.5),
    (Cause::Data, &["L1-dcache-load-misses"], 14.0),
    (Cause::Data, &["LLC-load-misses", "PAPI_L3_TCM"], 200.0),
    (Cause::InstructionFetch, &["L1-icache-load-misses"], 20.0),
    (Cause::Branches, &["branches"], 0.5),
    (Cause::Branches, &["branch-misses"], 17.0),
    (Cause::Tlb, &["dTLB-load-misses"], 30.0),
    (Cause::Tlb, &["iTLB-load-misses"], 30.0),
    (Cause::FloatingPoint, &["PAPI_FP_INS"], 2.0),
];

impl Cause {
    /// Each, in the order of a report.
    pub const ALL: [Self; 5] =
        [Self::Data, Self::InstructionFetch, Self::Branches, Self::Tlb, Self::FloatingPoint];

    /// Its name for people.
    pub fn name(self) -> &'static str {
        match self {
            Self::Data => "data accesses",
            Self::InstructionFetch => "instruction fetch",
            Self::Branches => "branches",
            Self::Tlb => "TLB misses",
            Self::FloatingPoint => "floating point",
        }
    }
}

/// A step for each half cycle per instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Rating {
    /// Under 0.5.
    Good,
    /// Under 1.
    Okay,
    /// Under 1.5.
    Fair,
    /// Under 2.
    Poor,
    /// Anything more.
    Bad,
}

impl Rating {
    fn of(cpi: f64) -> Self {
        [Self::Good, Self::Okay, Self::Fair, Self::Poor]
            .get((cpi * 2.0) as usize)
            .copied()
            .unwrap_or(Self::Bad)
    }

    /// Its name for people.
    pub fn name(self) -> &'static str {
        ["good", "okay", "fair", "poor", "bad"][self as usize]
    }
}

/// The cycles per instruction of some code.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Breakdown {
    /// As measured.
    pub cpi: f64,
    /// How good that is.
    pub rating: Rating,
    /// The causes of which some event was counted.
    pub parts: Vec<Part>,
}

/// The most that one cause may cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Part {
    /// What the cycles go to.
    pub cause: Cause,
    /// The most cycles per instruction that it may cost.
    pub cpi: f64,
    /// How bad that is.
    pub rating: Rating,
}

impl Breakdown {
    /// The breakdown, if cycles and instructions were counted.
    pub fn of(counts: &Counts) -> Option<Self> {
        let instructions = counts.of("instructions").filter(|&count| count > 0.0)?;
        let whole = counts.of("cycles")? / instructions;
        let part = |cause| {
            let costs = COSTS.iter().filter(|cost| cost.0 == cause);
            let cycles = costs
                .filter_map(|(_, names, cost)| Some(names.iter().find_map(|name| counts.of(name))? * cost));
            let cpi = (cycles.reduce(|a, b| a + b)? / instructions).min(whole);
            Some(Part { cause, cpi, rating: Rating::of(cpi) })
        };
        Some(Self {
            cpi: whole,
            rating: Rating::of(whole),
            parts: Cause::ALL.into_iter().filter_map(part).collect(),
        })
    }
}

//! Learns what each part of a program costs, and builds a skeleton that charges those costs to a virtual clock.
//!
//! ```text
//! blocks -> a run that counts -> profile -> plan -> runs that time -> costs -> skeleton -> simulation
//!                                   \---------------------------------------\--> formula -> answer
//! ```

mod algebra;
mod answer;
mod blocks;
mod costs;
mod effects;
mod formula;
mod insertion;
mod learn;
mod plan;
mod profile;
mod report;
mod simulation;
mod skeleton;
mod timing;
mod work;

pub use self::answer::{Block, Branch, Formula, Model, Term, TimedPart};
pub use self::learn::{ModelRequest, model};
pub use self::simulation::{Doubt, SimulatedPart, Simulation, SimulationRequest, simulate};

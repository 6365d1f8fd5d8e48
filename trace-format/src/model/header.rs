//! What a rank knows of itself when MPI has started.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::batch::BatchJob;
use crate::{Clock, ClockReading, Dropped, Nanos, Process, Retention, Ticks, WorldRank};

/// The most ranks that a trace may have.
pub const MAX_RANKS: u32 = 1 << 24;

/// The first frame of a rank's file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// This rank.
    pub rank: WorldRank,
    /// The size of `MPI_COMM_WORLD`.
    pub world_size: u32,
    /// The launcher's name for the run, which all its ranks share. It may be empty, and runs at
    /// different times may have the same one.
    pub run_key: String,
    /// The batch system's id for the job. Some launchers give it to the ranks of one node only.
    pub job_id: Option<String>,
    /// Whether `MPI_Comm_spawn` started this world.
    pub spawned: bool,
    /// The host's name. Ranks with different names have unrelated clocks.
    pub host: String,
    /// The process.
    pub process: Process,
    /// The program and its arguments, with [secrets](crate::model::secrets) blanked.
    pub command: Vec<String>,
    /// The first line of the MPI library's version.
    pub mpi: String,
    /// Whether threads may call MPI at the same time.
    pub thread_multiple: bool,
    /// The processors that the rank may run on, as ranges with both ends included.
    pub affinity: Vec<(u32, u32)>,
    /// The `MPITRACE_*` settings that were given and accepted, by name.
    pub settings: BTreeMap<String, String>,
    /// What the ticks are.
    pub clock: Clock,
    /// The clocks before the first call.
    pub opened: ClockReading,
    /// The clocks as the header was written, after the first call.
    pub written: ClockReading,
    /// When the file was ready, near the end of `MPI_Init`. The run time begins here until a state says otherwise.
    pub ready: Ticks,
    /// The bytes of the path of the folder that holds the rings, if they are not beside this file.
    pub ring_dir: Option<Vec<u8>>,
    /// A random number that the rank's rings repeat.
    pub nonce: u64,
    /// Which events the rank keeps.
    pub retention: Retention,
    /// Those that it has not kept.
    pub dropped: Dropped,
    /// How often a healthy rank writes its new events. With 0 that is once a second. A rank with
    /// nothing new writes its state at this interval, or every 10 s if that is longer.
    pub write_interval: Nanos,
    /// The mark of the `trace-tools run` that started the job, or empty.
    pub token: String,
    /// The name of the user, or empty.
    pub user: String,
    /// The job's name as a task of a Slurm array.
    pub array_task: Option<String>,
    /// Slurm's step.
    pub job_step: Option<u32>,
    /// The launcher, if it started several processes and this one is alone in its world.
    pub wrong_launcher: Option<Launcher>,
    /// The level that `MPI_Init` or `MPI_Init_thread` has provided, unless a session started MPI.
    pub thread_level: Option<ThreadLevel>,
    /// The tool whose archive `import` has made this trace from.
    pub imported_from: Option<String>,
}

/// Which threads may call MPI, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ThreadLevel {
    /// There is only one.
    Single,
    /// The one that started MPI.
    Funneled,
    /// Any, one at a time.
    Serialized,
    /// Any, at any time.
    Multiple,
}

/// What started a rank.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launcher {
    /// What users call it.
    pub name: String,
    /// How many processes it started.
    pub processes: u32,
}

impl Header {
    /// The job of the batch system.
    pub fn job(&self) -> Option<BatchJob> {
        Some(BatchJob { id: self.job_id.clone()?, array_task: self.array_task.clone(), step: self.job_step })
    }
}

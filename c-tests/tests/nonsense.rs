//! A ring has no checksums, so damage there can give any event. No command may crash or hang on one.

#[path = "../../trace-format/tests/properties/random.rs"]
mod random;

use std::fs;

use c_tests::{Job, on_open_mpi, seeds, tool};
use fastrand::Rng;
use trace_format::builder::{RankBuilder, TraceBuilder};

const COMMANDS: [&str; 12] = [
    "info",
    "dump",
    "matrix --traffic all",
    "profile",
    "profile --by size,comm,site",
    "iterations",
    "waits",
    "advise",
    "efficiency",
    "check",
    "predict",
    "report",
];

/// Sound steps of a ring of three, with random calls among them.
fn fill<'a>(random: &mut Rng, rank: u32, builder: &'a mut RankBuilder) -> &'a mut RankBuilder {
    builder.at(0..1).init();
    for step in 1..12 {
        let start = 100 * step;
        builder.at(start..start + 10).sendrecv((rank + 1) % 3, (rank + 2) % 3, 8);
        builder.at(start + 20..start + 30).allreduce(8).at(start + 40..start + 50);
        if random.u8(..8) == 0 {
            builder.at(random::number(random, 64)..random::number(random, 64));
        }
        if random.u8(..8) == 0 {
            builder.polls(random::number(random, 64), random::number(random, 64)).barrier();
        }
        builder.call(random::function(random), &random::actions(random, 20));
    }
    if random.bool() { builder.stuck().barrier() } else { builder.finalize() }
}

/// What is wrong with a command's end. It has 20 s of processor time and 2 GB of data.
fn complaint(job: &Job, command: &str) -> Option<String> {
    let mut limited = job.command("prlimit");
    limited.args(["--cpu=20", "--data=2000000000"]).arg(tool()).args(command.split(' '));
    let output = limited.env("RAYON_NUM_THREADS", "2").output().unwrap();
    let answered = matches!(output.status.code(), Some(0 | 1));
    (!answered).then(|| format!("{command}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)))
}

#[test]
fn every_command_survives_events_that_make_no_sense() {
    on_open_mpi(|job| {
        let mut complaints = Vec::new();
        for seed in seeds(10) {
            let mut random = Rng::with_seed(seed);
            _ = fs::remove_dir_all(job.path("traces"));
            job.write_trace(TraceBuilder::ranks(3).each(|rank, builder| fill(&mut random, rank, builder)));
            let found = COMMANDS.iter().filter_map(|command| complaint(job, command));
            complaints.extend(found.map(|complaint| format!("seed {seed}, {complaint}")));
        }
        assert!(complaints.is_empty(), "{}", complaints.join("\n"));
    });
}

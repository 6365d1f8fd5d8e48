//! The matrices and calls of random legal programs equal the generator's own books.

use c_tests::{Family, RandomProgram, on_each_mpi, seeds};

#[test]
fn the_trace_equals_the_books() {
    for seed in seeds(4) {
        on_each_mpi(|job| {
            // The others spin while they wait, and crawl with more ranks than cores.
            let most = if job.mpi.family() == Family::OpenMpi { 5 } else { 2 };
            let program = RandomProgram::new(seed, 2 + seed as usize % most, 200);
            if seed % 4 == 3 {
                // Any exclusion has the features see each call. The programs never call this function.
                job.env("MPITRACE_EXCLUDE", "MPI_Comm_spawn");
            }
            program.run(job.env("MPITRACE_BUFFER", "64K"));
            assert_eq!(job.messages(), program.p2p, "seed {seed}");
            assert_eq!(job.matrix(&["--traffic", "collective"]), program.collective, "seed {seed}");
            assert_eq!(job.matrix(&["--traffic", "rma"]), program.rma, "seed {seed}");
            job.assert_calls(
                &program.calls.iter().map(|(name, &count)| (&**name, count)).collect::<Vec<_>>(),
            );
        });
    }
}

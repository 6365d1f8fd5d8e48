//! Each collective, in each of its forms, moves what the definition of traffic says.

use c_tests::{Job, Matrix, cells, on_each_mpi, skip};

/// The bytes that go from one rank of a communicator to another.
type Block = fn(u64, u64) -> u64;

/// `forms.h` makes a blocking call, a non-blocking one and two starts of a persistent one.
const FORMS: u64 = 4;

fn traffic(job: &Job, comm: &str) -> Matrix {
    job.matrix(&["--traffic", "collective", "--comm", comm])
}

/// Runs a program with `int` counts, and then with large ones where the MPI has them.
fn with_both_counts(job: &Job, source: &str, check: impl Fn()) {
    for flags in [&[][..], &["-DLARGE"]] {
        let outcome = job.launch(&job.mpirun(job.mpi.build(source, flags), 3, &[]));
        if flags.is_empty() || outcome.status != c_tests::UNSUPPORTED {
            outcome.succeeded();
            check();
            assert_eq!(job.messages(), cells([]));
        } else {
            skip(format!("{} has no large counts", job.mpi));
        }
    }
}

#[test]
fn every_collective_in_every_form() {
    let blocks: [(&str, Block); 16] = [
        ("Ibcast", |from, _| if from == 1 { 20 } else { 0 }),
        ("Igather", |_, to| if to == 1 { 8 } else { 0 }),
        ("Igatherv", |from, to| if to == 1 { 4 * from } else { 0 }),
        ("Iscatter", |from, _| if from == 1 { 12 } else { 0 }),
        ("Iscatterv", |from, to| if from == 1 { 4 * to } else { 0 }),
        ("Iallgather", |_, _| 16),
        ("Iallgatherv", |from, _| 4 * from),
        ("Ialltoall", |_, _| 24),
        ("Ialltoallv", |from, to| 4 * (2 * from + to)),
        ("Ialltoallw", |from, to| [1, 2, 8][to as usize] * (2 * from + to)),
        ("Ireduce", |_, to| if to == 1 { 28 } else { 0 }),
        ("Iallreduce", |_, _| 32),
        ("Ireduce_scatter", |_, to| 4 * to),
        ("Ireduce_scatter_block", |_, _| 36),
        ("Iscan", |from, to| if from < to { 40 } else { 0 }),
        ("Iexscan", |from, to| if from < to { 44 } else { 0 }),
    ];
    let entries = |block: Block| {
        let pairs = (0..3).flat_map(|from| (0..3).map(move |to| (from, to)));
        let sending = pairs.filter(move |&(from, to)| from != to && block(from, to) > 0);
        sending.map(move |(from, to)| ((from + 1) % 3, (to + 1) % 3, FORMS, FORMS * block(from, to)))
    };
    on_each_mpi(|job| {
        // With its default algorithm, MPICH 4.0 fails in a persistent scatter.
        job.env("MPIR_CVAR_ISCATTER_INTRA_ALGORITHM", "tsp_tree");
        with_both_counts(job, "collectives/every.c", || {
            for (name, block) in blocks {
                assert_eq!(traffic(job, name), cells(entries(block)), "{name}");
            }
            let all = cells(blocks.iter().flat_map(|&(_, block)| entries(block)));
            assert_eq!(job.matrix(&["--traffic", "collective"]), all);
            assert_eq!(job.matrix(&["--traffic", "collective", "--side", "recv"]), all);
            let total: u64 = all.values().map(|cell| cell.1).sum();
            for column in ["bytes_sent", "bytes_received"] {
                assert_eq!(job.by_function(column).values().sum::<u64>(), total, "{column}");
            }
            job.assert_calls(&[("MPI_Barrier", 3), ("MPI_Ibarrier", 3), ("MPI_Start", 96)]);
        });
    });
}

#[test]
fn every_neighbourhood_collective_in_every_form() {
    let blocks: [(&str, Block); 5] = [
        ("Ineighbor_allgather", |_, _| 8),
        ("Ineighbor_allgatherv", |from, _| 4 * (from + 1)),
        ("Ineighbor_alltoall", |_, _| 12),
        ("Ineighbor_alltoallv", |from, to| 4 * (2 * from + to)),
        ("Ineighbor_alltoallw", |from, to| 2 * (2 * from + to)),
    ];
    on_each_mpi(|job| {
        with_both_counts(job, "collectives/neighbourhoods.c", || {
            for (name, block) in blocks {
                let edges =
                    [(0, 1), (0, 2), (2, 1)].map(|(from, to)| (from, to, FORMS, FORMS * block(from, to)));
                assert_eq!(traffic(job, name), cells(edges), "{name}");
            }
        });
    });
}

#[test]
fn neighbours_follow_each_kind_of_topology() {
    on_each_mpi(|job| {
        job.run("collectives/topologies.c", 3, &[]);
        let topologies: [(&str, &[(u64, u64)]); 4] = [
            ("line", &[(0, 1), (1, 0), (1, 2), (2, 1)]),
            ("torus", &[(0, 1), (0, 1), (1, 0), (1, 0)]),
            ("star", &[(0, 2), (1, 2), (2, 0), (2, 1)]),
            ("edge", &[(2, 1)]),
        ];
        for (name, edges) in topologies {
            assert_eq!(traffic(job, name), cells(edges.iter().map(|&(from, to)| (from, to, 1, 4))), "{name}");
        }
    });
}

#[test]
fn an_intercommunicator_sends_to_the_other_group() {
    on_each_mpi(|job| {
        job.run("standard/intercommunicator.c", 3, &[]);
        assert_eq!(job.messages(), cells([(1, 0, 1, 12), (2, 1, 1, 4)]));
        let collectives: [(&str, &[_]); 8] = [
            ("bcast", &[(0, 1, 20)]),
            ("reduce", &[(1, 0, 24)]),
            ("gather", &[(0, 1, 8), (2, 1, 8)]),
            ("scatterv", &[(1, 2, 4), (1, 0, 8)]),
            ("allgather", &[(1, 0, 12), (1, 2, 12), (0, 1, 16), (2, 1, 16)]),
            ("allreduce", &[(1, 0, 28), (1, 2, 28), (0, 1, 28), (2, 1, 28)]),
            ("alltoallv", &[(1, 2, 4), (1, 0, 8), (2, 1, 4), (0, 1, 8)]),
            ("reduce_scatter_block", &[(1, 0, 12), (1, 2, 12), (0, 1, 24), (2, 1, 24)]),
        ];
        for (name, blocks) in collectives {
            let expected = cells(blocks.iter().map(|&(from, to, bytes)| (from, to, 1, bytes)));
            assert_eq!(traffic(job, name), expected, "{name}");
            assert_eq!(
                job.matrix(&["--traffic", "collective", "--comm", name, "--side", "recv"]),
                expected,
                "{name}"
            );
        }
    });
}

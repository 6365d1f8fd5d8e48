//! Buffers that do not fit the program's variables and allocations.

use c_tests::{Job, on_each_mpi};

use crate::{assert_findings, finding_at, findings, text};

const SOURCE: &str = "check/storage.c";

/// Each mark, with the argument at fault and some words of its message.
const FAULTS: [(&str, &str, &str); 13] = [
    ("on_stack", "count", "takes 12 bytes"),
    ("in_static", "count", "the variable `table` has only 24"),
    ("on_heap", "count", "allocation has at most 40 bytes"),
    ("in_mapping", "count", "which takes"),
    ("other_type", "datatype", "the variable `reals` has the type double"),
    ("member", "datatype", "the variable `entry` has the type float"),
    ("other_sign", "datatype", "has the type unsigned int"),
    ("column", "count", "the variable `grid`"),
    ("structures", "count", "the variable `particles` has only 32"),
    ("blocks", "displs", "overlaps block 1"),
    ("buffered", "count", "MPI_Buffer_attach has given MPI only"),
    ("window", "size", "the variable `table` has only 24"),
    ("frame_gone", "win", "a function that has returned"),
];

fn run(job: &Job, optimisation: &str, way: &str) {
    job.launch(&job.mpirun(job.mpi.build(SOURCE, &[optimisation]), 2, &[way])).succeeded();
}

#[test]
fn a_buffer_that_does_not_fit_its_memory_is_named_and_its_twin_is_not() {
    on_each_mpi(|job| {
        for optimisation in ["-O0", "-O2"] {
            run(job, optimisation, "right");
            assert_findings(&findings(job), SOURCE, &[]);
            run(job, optimisation, "wrong");
            let found = findings(job);
            for (mark, argument, words) in FAULTS {
                let finding = finding_at(&found, SOURCE, mark);
                assert!(
                    finding["argument"] == argument && text(finding, "message").contains(words),
                    "{finding:#}"
                );
                assert_eq!(
                    finding["severity"],
                    if mark == "other_sign" { "warning" } else { "error" },
                    "{mark}"
                );
            }
            assert_eq!(found.len(), FAULTS.len(), "{found:#?}");
        }
    });
}

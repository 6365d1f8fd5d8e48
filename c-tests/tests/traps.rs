//! The traps of standing between a program and its MPI.

use c_tests::{Job, cells, on_each_mpi, on_open_mpi, ring};

/// Values of `MPITRACE_EXCLUDE`. Leaving out any function, even an unused one, has the features see each call.
const WITHOUT_AND_WITH_FEATURES: [&str; 2] = ["", "MPI_Win_fence"];

#[test]
fn wildcards_are_resolved_without_a_status_in_every_wait_and_test() {
    on_each_mpi(|job| {
        job.run("traps/wildcards.c", 3, &[]);
        assert_eq!(job.messages(), cells([(1, 0, 8, 32), (2, 0, 8, 64)]));
    });
}

#[test]
fn finished_requests_may_share_a_handle() {
    on_each_mpi(|job| {
        job.run("traps/shared_handle.c", 2, &[]);
        assert_eq!(job.messages(), cells([(0, 1, 12, 78)]));
    });
}

#[test]
fn copies_of_a_shared_handle_end_oldest_first_with_and_without_features() {
    on_each_mpi(|job| {
        for excluded in WITHOUT_AND_WITH_FEATURES {
            job.env("MPITRACE_EXCLUDE", excluded).run("traps/moved_requests.c", 1, &[]);
            let waits = job.tool(&["dump", "--function", "MPI_Wait"]).succeeded().stdout;
            let tags = waits.split_whitespace().filter_map(|word| word.strip_prefix("tag=")?.parse().ok());
            assert_eq!(tags.collect::<Vec<u32>>(), Vec::from_iter(0..309), "excluding {excluded:?}");
        }
    });
}

/// Runs a program without features and with them. Rank 0 must have the same events but for their times.
fn assert_same_with_features(job: &mut Job, program: &str, ranks: usize) {
    let [plain, featured] = WITHOUT_AND_WITH_FEATURES.map(|excluded| {
        job.env("MPITRACE_EXCLUDE", excluded).run(program, ranks, &[]);
        let dump = job.tool(&["dump", "--ranks", "0", "--format", "json"]).succeeded().stdout;
        let without_times = |line: &str| {
            let mut event: c_tests::Value = line.parse().unwrap();
            event.as_object_mut().unwrap().retain(|name, _| !name.ends_with("_ns"));
            event
        };
        dump.lines().map(without_times).collect::<Vec<_>>()
    });
    plain.iter().zip(&featured).for_each(|(plain, featured)| assert_eq!(plain, featured));
    assert_eq!(plain.len(), featured.len());
}

#[test]
fn a_loop_that_changes_gives_the_same_events_with_and_without_features() {
    on_each_mpi(|job| {
        assert_same_with_features(job, "traps/changing_loop.c", 1);
        job.assert_calls(&[("MPI_Isend", 12 * 45), ("MPI_Barrier", 12)]);
    });
}

#[test]
fn so_do_messages_that_change() {
    on_each_mpi(|job| {
        assert_same_with_features(job, "traps/changing_messages.c", 2);
        job.assert_calls(&[("MPI_Waitall", 4 * 300)]);
    });
}

#[test]
fn a_start_may_replace_the_handle() {
    on_each_mpi(|job| {
        job.run("traps/replaced_handle.c", 2, &[]);
        assert_eq!(job.messages(), cells([(0, 1, 4, 400_000)]));
    });
}

#[test]
fn a_request_outlives_its_datatype_and_communicator() {
    on_each_mpi(|job| {
        job.run("traps/freed_early.c", 2, &[]);
        assert_eq!(job.messages(), cells([(1, 0, 2, 120)]));
    });
}

#[test]
fn ignored_arguments_are_never_read() {
    on_each_mpi(|job| {
        job.run("traps/ignored_arguments.c", 3, &[]);
        // Seven collectives go between all pairs, three to the root and two from it.
        let blocks = [(0, 1, 9), (0, 2, 9), (1, 0, 10), (2, 0, 10), (1, 2, 7), (2, 1, 7)];
        let expected = cells(blocks.map(|(from, to, count)| (from, to, count, 8 * count)));
        assert_eq!(job.matrix(&["--traffic", "all"]), expected);
    });
}

#[test]
fn refused_calls_give_the_same_errors_and_no_traffic() {
    on_each_mpi(|job| {
        job.run_both_ways("traps/refused_calls.c", 2);
        assert_eq!(job.matrix(&["--traffic", "all"]), ring(2, 1, 4));
        assert_eq!(job.messages(), ring(2, 1, 4));
        job.assert_calls(&[("MPI_Send", 14)]);
    });
}

#[test]
fn null_pointers_are_left_for_mpi_to_refuse() {
    on_each_mpi(|job| {
        job.run_both_ways("traps/null_pointers.c", 1);
        assert_eq!(job.messages(), cells([]));
    });
}

#[test]
fn truncation_gives_the_same_errors() {
    on_each_mpi(|job| {
        job.run_both_ways("traps/truncated.c", 2);
        assert_eq!(job.matrix(&[]), cells([(0, 1, 33, 528)]));
        // MPIs differ in how many bytes they say that a truncated receive got.
        let (messages, bytes) = job.matrix(&["--side", "recv"])[&(0, 1)];
        assert!(messages == 33 && (256..=528).contains(&bytes), "{messages} messages, {bytes} bytes");
    });
}

#[test]
fn a_communicator_from_idup_has_its_parents_ranks() {
    on_each_mpi(|job| {
        job.run("traps/idup.c", 2, &[]);
        assert_eq!(job.messages(), cells([(1, 0, 2, 12)]));
        assert_eq!(job.matrix(&["--comm", "second"]), cells([(1, 0, 1, 8)]));
    });
}

#[test]
fn a_size_may_need_more_than_32_bits() {
    on_each_mpi(|job| {
        job.run("traps/over_4_gib.c", 2, &[]);
        assert_eq!(job.messages(), cells([(0, 1, 1, 4100 << 20)]));
    });
}

#[test]
fn a_forked_child_records_nothing() {
    on_each_mpi(|job| {
        let outcome = job.run("traps/fork.c", 2, &[]);
        assert_eq!(job.messages(), ring(2, 3, 12));
        assert_eq!(job.ask("info", &[])["complete"], true);
        assert_eq!((outcome.tracer_lines().len(), job.files_in("traces").len()), (1, 2), "{outcome:?}");
    });
}

#[test]
fn functions_that_the_mpi_lacks_do_not_seem_to_exist() {
    on_each_mpi(|job| job.run_both_ways("traps/weak_symbols.c", 1));
}

#[test]
fn run_gets_the_library_to_other_nodes() {
    on_open_mpi(|job| {
        // Stands in for ssh: starts the other node's daemon here, with nothing of the tracer's passed on.
        let agent = c_tests::source("traps/remote_shell.sh");
        job.env("OMPI_MCA_plm_rsh_agent", agent).env("OMPI_MCA_btl", "self,tcp");
        let program = job.mpi.build("patterns/ring.c", &[]);
        let launcher = job.mpi.program("mpirun");
        job.tool(&["run", "--", &launcher, "--host", "localhost,127.0.0.2", program.to_str().unwrap()])
            .succeeded();
        assert!(job.path("remote-shell-ran").exists());
        assert_eq!(job.messages(), ring(2, 20, 960));
    });
}

//! Everyday point-to-point programs give exact matrices and profiles.

use c_tests::{cells, library, on_each_mpi, on_open_mpi, ring};

#[test]
fn a_ring_has_its_matrix_calls_and_sites() {
    on_each_mpi(|job| {
        let outcome = job.run("patterns/ring.c", 3, &[]);
        assert_eq!(job.messages(), ring(3, 20, 960));
        let calls =
            [("MPI_Finalize", 3), ("MPI_Init", 3), ("MPI_Irecv", 60), ("MPI_Send", 60), ("MPI_Wait", 60)];
        assert_eq!(job.calls(), calls.map(|(name, count)| (name.to_owned(), count)).into());
        assert_eq!(job.by_function("bytes_sent"), [("MPI_Send".to_owned(), 2880)].into());
        assert_eq!(job.by_function("bytes_received"), [("MPI_Irecv".to_owned(), 2880)].into());
        for (function, mark) in [("MPI_Irecv", "receive"), ("MPI_Send", "send"), ("MPI_Wait", "wait")] {
            job.assert_site(function, "patterns/ring.c", mark);
        }

        assert_eq!(job.ask("info", &[])["complete"], true);
        assert_eq!(job.files_in("traces").len(), 3, "a clean end leaves one file for each rank");
        assert!(matches!(outcome.tracer_lines()[..], [line] if line.contains("trace-tools")), "{outcome:?}");
    });
}

#[test]
fn every_send_mode_counts() {
    on_each_mpi(|job| {
        job.run("patterns/send_modes.c", 2, &[]);
        assert_eq!(job.messages(), cells([(0, 1, 8, 255)]));
        let modes = ["Send", "Ssend", "Bsend", "Rsend", "Isend", "Issend", "Ibsend", "Irsend"];
        let bytes = modes.iter().enumerate().map(|(index, mode)| (format!("MPI_{mode}"), 1 << index));
        assert_eq!(job.by_function("bytes_sent"), bytes.collect());
    });
}

#[test]
fn wildcards_become_what_matched() {
    on_each_mpi(|job| {
        job.run("patterns/farm.c", 3, &[]);
        assert_eq!(job.messages(), cells([(0, 1, 3, 24), (0, 2, 3, 24), (1, 0, 3, 12), (2, 0, 3, 24)]));
    });
}

#[test]
fn peers_are_world_ranks_in_every_communicator() {
    on_each_mpi(|job| {
        job.run("patterns/communicators.c", 3, &[]);
        let pairs = [
            ("dup", 2, 1),
            ("dup_with_info", 0, 1),
            ("split", 1, 0),
            ("split_type", 1, 2),
            ("create", 2, 0),
            ("create_group", 2, 0),
            ("cart_sub", 2, 1),
            ("cart", 2, 1),
            ("reversed", 2, 1),
        ];
        assert_eq!(job.messages(), cells(pairs.map(|(_, from, to)| (from, to, 1, 4))));
        for (name, from, to) in pairs {
            assert_eq!(job.matrix(&["--comm", name]), cells([(from, to, 1, 4)]), "{name}");
        }
    });
}

#[test]
fn sizes_are_payload_for_every_datatype() {
    on_each_mpi(|job| {
        job.run("patterns/datatypes.c", 2, &[]);
        let sizes = [
            ("contiguous", 12),
            ("vector", 16),
            ("hvector", 20),
            ("indexed", 24),
            ("hindexed", 7),
            ("indexed_block", 18),
            ("hindexed_block", 10),
            ("struct", 9),
            ("subarray", 32),
            ("darray", 44),
            ("resized", 13),
            ("dup", 6),
            ("empty", 0),
        ];
        for (name, size) in sizes {
            assert_eq!(job.matrix(&["--comm", name]), cells([(0, 1, 1, 2 * size)]), "{name}");
        }
        assert_eq!(job.messages(), cells(sizes.map(|(_, size)| (0, 1, 1, 2 * size))));
    });
}

#[test]
fn empty_and_own_messages_count_and_null_peers_do_not() {
    on_each_mpi(|job| {
        job.run("patterns/edges.c", 2, &[]);
        assert_eq!(job.messages(), cells([(0, 0, 1, 4), (0, 1, 2, 12), (1, 0, 1, 8), (1, 1, 1, 4)]));
    });
}

#[test]
fn a_probed_message_is_received_once() {
    on_each_mpi(|job| {
        job.run("patterns/probes.c", 2, &[]);
        assert_eq!(job.messages(), cells([(1, 0, 4, 40)]));
        let bytes = [("MPI_Recv", 12), ("MPI_Mrecv", 12), ("MPI_Imrecv", 16)];
        assert_eq!(job.by_function("bytes_received"), bytes.map(|(name, n)| (name.to_owned(), n)).into());
    });
}

#[test]
fn failed_polls_are_counted_exactly_and_take_no_room() {
    on_each_mpi(|job| {
        job.run("patterns/polling.c", 1, &[]);
        job.assert_calls(&[("MPI_Iprobe", 200_000), ("MPI_Test", 200_000), ("MPI_Testany", 200_000)]);
        assert_eq!(job.messages(), ring(1, 1, 4));
        assert!(job.trace_bytes() < 50_000, "{} bytes", job.trace_bytes());

        let times = job.by_function("time_ns");
        let in_polls = times["MPI_Iprobe"] + times["MPI_Test"] + times["MPI_Testany"];
        let wall = job.ask("info", &[])["wall_ns"].as_u64().unwrap();
        assert!(in_polls <= wall, "{in_polls} ns of polls in a run of {wall}");
    });
}

#[test]
fn a_call_may_be_larger_than_the_ring() {
    on_each_mpi(|job| {
        job.env("MPITRACE_BUFFER", "64K").run("patterns/wide_wait.c", 1, &[]);
        assert_eq!(job.messages(), ring(1, 6000, 21_000));
    });
}

#[test]
fn the_solver_gives_the_same_answer_when_traced() {
    on_open_mpi(|job| {
        let plain = job.traced(false).run("solver/poisson.c", 4, &["40"]).stdout;
        assert_eq!(job.traced(true).run("solver/poisson.c", 4, &["40"]).stdout, plain);
        let steps: u64 = plain.split(' ').next().unwrap().parse().unwrap();
        let edges = [(0, 1), (0, 2), (1, 3), (2, 3)].into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        assert_eq!(job.messages(), cells(edges.map(|(from, to)| (from, to, steps, steps * 20 * 8))));
    });
}

#[test]
fn processes_that_never_start_mpi_notice_nothing() {
    on_each_mpi(|job| {
        let outcome = job.launch(&[job.mpi.build("patterns/not_mpi.c", &[])]).succeeded();
        assert_eq!((&*outcome.stdout, &*outcome.stderr), ("started 0, ended 0\n", ""));
        let shell = job.launch(&["sh", "-c", "ls /proc/$$/task | wc -l; ls"]).succeeded();
        assert_eq!((&*shell.stdout, &*shell.stderr), ("1\n", ""), "one thread, and no file");
    });
}

#[test]
fn the_library_links_to_no_mpi() {
    on_open_mpi(|job| {
        let section = job.launch(&["readelf", "-d", library().to_str().unwrap()]).succeeded().stdout;
        let needed: Vec<_> = section.lines().filter(|line| line.contains("NEEDED")).collect();
        assert!(!needed.is_empty() && !needed.iter().any(|line| line.contains("mpi")), "{needed:?}");
    });
}

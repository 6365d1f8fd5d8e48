//! The less travelled chapters of MPI.

use c_tests::{Family, Job, Matrix, cells, on_each_mpi, ring};

/// Checks a program's messages on each MPI that has what it needs.
#[track_caller]
fn assert_messages(source: &str, ranks: usize, expected: &Matrix) {
    on_each_mpi(|job| {
        if job.run_if_supported(source, ranks, &[]).is_some() {
            assert_eq!(&job.messages(), expected);
            assert_eq!(job.ask("info", &[])["complete"], true);
        }
    });
}

#[test]
fn a_persistent_send_counts_at_each_start() {
    assert_messages("standard/persistent.c", 2, &ring(2, 20, 200));
}

#[test]
fn a_partitioned_send_is_one_message() {
    assert_messages("standard/partitioned.c", 2, &cells([(0, 1, 3, 768)]));
}

#[test]
fn large_count_forms_count() {
    assert_messages("standard/large_counts.c", 2, &cells([(0, 1, 6, 252), (1, 0, 1, 128)]));
}

#[test]
fn isendrecv_both_sends_and_receives() {
    assert_messages("standard/isendrecv.c", 2, &ring(2, 2, 32));
}

#[test]
fn only_a_cancel_that_works_takes_a_message_back() {
    assert_messages("standard/cancelled.c", 2, &cells([(0, 1, 1, 8)]));
}

#[test]
fn a_freed_send_still_counts() {
    assert_messages("standard/freed_request.c", 2, &cells([(0, 1, 10, 40), (1, 0, 1, 8)]));
}

#[test]
fn a_generalised_request_is_no_message_but_its_callbacks_calls_count() {
    assert_messages("standard/generalised_request.c", 1, &ring(1, 1, 4));
}

#[test]
fn sessions_need_no_world() {
    assert_messages("standard/sessions.c", 2, &cells([(1, 0, 2, 24)]));
}

#[test]
fn a_session_is_recorded_after_mpi_finalize() {
    assert_messages("standard/session_after_finalize.c", 2, &ring(2, 2, 12));
}

#[test]
fn mpi_may_start_again_after_its_last_session() {
    assert_messages("standard/sessions_in_turn.c", 2, &ring(2, 2, 8));
}

#[test]
fn one_sided_traffic_goes_the_way_of_the_data() {
    on_each_mpi(|job| {
        // The default component of Open MPI 4.1 crashes in MPI_Compare_and_swap.
        job.env("OMPI_MCA_osc", "sm").run("standard/one_sided.c", 2, &[]);
        // In items of 8 bytes. A compare-and-swap sends two.
        let written = [1, 3, 3, 4, 1, 2, 6, 8, 9].map(|items| (0, 1, 1, 8 * items));
        let fetched = [2, 4, 5, 1, 1, 1, 7, 9].map(|items| (1, 0, 1, 8 * items));
        assert_eq!(job.matrix(&["--traffic", "rma"]), cells(written.into_iter().chain(fetched)));
        assert_eq!(job.matrix(&[]), cells([]));
        let synchronisation = "fence start complete post wait test lock unlock lock_all unlock_all \
                               flush flush_local flush_all flush_local_all sync";
        let calls = job.calls();
        for verb in synchronisation.split(' ') {
            assert!(calls.contains_key(&format!("MPI_Win_{verb}")), "{verb} is not in {calls:?}");
        }
    });
}

#[test]
fn every_kind_of_window_knows_its_ranks() {
    on_each_mpi(|job| {
        job.run("standard/windows.c", 2, &[]);
        assert_eq!(job.matrix(&["--traffic", "rma"]), cells([(0, 1, 3, 28)]));
    });
}

#[test]
fn file_access_has_its_bytes_and_none_of_mpis_own_calls() {
    on_each_mpi(|job| {
        job.run("standard/files.c", 2, &[]);
        let ways = "@ @_all @_at @_at_all @_shared @_ordered i@ i@_all i@_at i@_at_all i@_shared \
                    @_all_begin @_at_all_begin @_ordered_begin";
        let each_way =
            |verb| ways.split(' ').map(move |way| (format!("MPI_File_{}", way.replace('@', verb)), 40));
        assert_eq!(job.by_function("bytes_written"), each_way("write").collect());
        // Only two of the five items of the last read are there.
        let short_read = ("MPI_File_read_at".to_owned(), 40 + 16);
        assert_eq!(job.by_function("bytes_read"), each_way("read").chain([short_read]).collect());

        let others: Vec<_> = job.calls().into_keys().filter(|name| !name.starts_with("MPI_File_")).collect();
        assert_eq!(others, ["MPI_Finalize", "MPI_Init", "MPI_Wait"]);
        assert_eq!(job.matrix(&["--traffic", "all"]), cells([]));
    });
}

/// Separate worlds cannot use the shared memory that is enough for the other tests.
fn allow_other_worlds(job: &mut Job) {
    job.env("OMPI_MCA_btl", "self,tcp").env("I_MPI_FABRICS", "shm:ofi");
    if job.mpi.family() != Family::OpenMpi {
        job.env("FI_PROVIDER", "tcp").env("FI_TCP_IFACE", "lo");
    }
    if job.mpi.prefix().is_some() {
        job.env("MPIR_CVAR_CH4_NETMOD", "ofi");
    }
}

#[test]
fn a_spawned_world_is_a_run_of_its_own() {
    on_each_mpi(|job| {
        allow_other_worlds(job);
        if job.run_if_supported("standard/spawn.c", 2, &[]).is_some() {
            assert_eq!(job.messages(), ring(2, 1, 4));
            assert_eq!(job.ask("matrix", &[])["external"]["bytes"], 40);
            let info = job.ask("info", &[]);
            assert!(info["ranks"] == 2 && info["runs"] == 2 && info["complete"] == true, "{info}");
        }
    });
}

#[test]
fn a_port_within_one_world_joins_its_ranks() {
    on_each_mpi(|job| {
        allow_other_worlds(job);
        if job.run_if_supported("standard/connect.c", 2, &[]).is_some() {
            assert_eq!(job.messages(), cells([(1, 0, 1, 24)]));
        }
    });
}

#[test]
fn an_access_has_its_displacement_and_the_layout_that_mpi_gives_its_datatype() {
    use trace_format::{Action, Function, Nanos, RankTrace, Ticks, Timebase};
    on_each_mpi(|job| {
        let written = job.run("standard/layouts.c", 1, &[]).stdout;
        let trace = RankTrace::open(&job.files_in("traces")[0]).unwrap();
        let (mut layouts, mut places) = (String::new(), Vec::new());
        for block in &trace.blocks {
            for event in trace.read(block).unwrap().events(Timebase::new(Ticks(0), Nanos(0), 1.0)) {
                let Some(Action::Target(target)) = event.shape.actions.last() else { continue };
                if event.shape.function == Function::Put {
                    let datatype = &trace.definitions.datatypes[&target.datatype];
                    let runs =
                        datatype.elements(target.bytes).into_iter().flat_map(|(it, count)| it.runs(count));
                    let bytes = std::collections::BTreeSet::from_iter(runs.flatten());
                    layouts.extend(bytes.iter().map(|byte| format!("{byte} ")).chain(["\n".into()]));
                } else {
                    places.push((target.displacement, target.bytes.0));
                }
            }
        }
        assert_eq!(Vec::from_iter(layouts.lines()), Vec::from_iter(written.lines()));
        let expected = (0..4000).step_by(4).flat_map(|at| [(at, 4 + 4 * (at as u64 % 3)), (at, 4), (at, 4)]);
        assert_eq!(places, Vec::from_iter(expected));
        assert!(trace.state.misses.calls < 1000, "{:?}", trace.state.misses);
    });
}

//! Programs that call MPI from several threads.

use c_tests::{on_each_mpi, ring};

#[test]
fn a_handle_may_pass_to_another_thread_at_once() {
    on_each_mpi(|job| {
        job.env("MPITRACE_BUFFER", "64K").run("threads/handle_reuse.c", 1, &[]);
        assert_eq!(job.messages(), ring(1, 2000, 5000));
        let rows = job.rows("thread");
        let moved =
            |column| rows.iter().filter_map(move |row| row[column].as_u64().filter(|&bytes| bytes > 0));
        assert!(moved("bytes_sent").eq(moved("bytes_received")), "{rows:?}");
    });
}

#[test]
fn a_request_may_end_on_another_thread() {
    on_each_mpi(|job| {
        job.run("threads/handed_over.c", 2, &[]);
        assert_eq!(job.messages(), ring(2, 50, 600));
    });
}

#[test]
fn short_lived_threads_leave_no_ring_each() {
    on_each_mpi(|job| {
        let mut running = job.start("threads/short_lived.c", 1, &[]);
        running.wait_for_output("joined", 1);
        let files = job.files_in("traces").len();
        assert!(files < 20 && job.trace_bytes() < 50 << 20, "{files} files of {} bytes", job.trace_bytes());
        job.go();
        running.wait().succeeded();
        assert_eq!(job.messages(), ring(1, 3000, 12_000));
        assert_eq!(job.files_in("traces").len(), 1);
    });
}

#[test]
fn a_threads_first_and_last_moments_are_recorded() {
    on_each_mpi(|job| {
        job.run("threads/thread_destructor.c", 1, &[]);
        assert_eq!(job.messages(), ring(1, 3, 28));
        assert_eq!(job.ask("info", &[])["complete"], true);
    });
}

#[test]
fn any_thread_may_start_mpi() {
    on_each_mpi(|job| {
        job.run("threads/serialized.c", 2, &[]);
        assert_eq!(job.messages(), ring(2, 1, 4));
    });
}

//! What the library owes a cluster that has it loaded into every job.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use c_tests::{Job, library, on_each_mpi, on_open_mpi, ring, wait_until};

const SIGTERM: &str = "recording/sigterm.c";

fn mode(path: &std::path::Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn off_means_no_file_and_no_message() {
    on_each_mpi(|job| {
        let outcome =
            job.env("MPITRACE_MODE", "off").env("MPITRACE_NONSENSE", "1").run("patterns/ring.c", 2, &[]);
        assert!(outcome.tracer_lines().is_empty() && !job.path("traces").exists(), "{outcome:?}");
    });
}

#[test]
fn sigterm_writes_out_rings_that_are_out_of_reach_and_still_kills() {
    for kept in ["trace", "summary"] {
        on_each_mpi(|job| {
            job.env("MPITRACE_RING_DIR", "rings").env("MPITRACE_MODE", kept);
            let program = job.mpi.build(SIGTERM, &[]);
            assert_eq!(job.launch(&[program.to_str().unwrap(), "default"]).status, 128 + libc::SIGTERM);
            fs::remove_dir_all(job.path("rings")).unwrap();
            job.assert_calls(&[("MPI_Barrier", 1000)]);
            assert_eq!(job.ask("info", &[])["progress"][0]["tail_unknown"], false);
        });
    }
}

#[test]
fn a_programs_own_use_of_sigterm_is_left_alone() {
    on_each_mpi(|job| {
        for scenario in ["own", "chained", "child"] {
            job.env("MPITRACE_RING_DIR", "rings").run(SIGTERM, 1, &[scenario]);
            assert_eq!(job.ask("info", &[])["complete"], true, "{scenario}");
        }
    });
}

#[test]
fn rings_outside_the_trace_folder_are_private_even_if_their_folders_name_is_a_link() {
    on_open_mpi(|job| {
        ["rings", "decoy"].into_iter().for_each(|folder| fs::create_dir(job.path(folder)).unwrap());
        let usual = format!("rings/mpitrace-{}", trace_format::model::user::id());
        std::os::unix::fs::symlink(job.path("decoy"), job.path(usual)).unwrap();
        job.env("MPITRACE_RING_DIR", "rings").try_run("endings/ending.c", 2, &["SIGKILL"]).failed();
        let rings = job.files_in("rings");
        assert!(rings.iter().filter(|path| path.is_file()).count() == 2 && job.files_in("decoy").is_empty());
        for ring in rings.iter().filter(|path| path.is_file()) {
            assert_eq!((mode(ring), mode(ring.parent().unwrap())), (0o600, 0o700));
        }
    });
}

/// The calls of `busy.c` that a reader sees.
fn exchanges(job: &Job) -> u64 {
    job.calls().get("MPI_Sendrecv").copied().unwrap_or(0)
}

#[test]
fn a_busy_summary_leaves_the_trace_folder_alone_until_it_stalls() {
    on_open_mpi(|job| {
        job.env("MPITRACE_MODE", "summary").env("MPITRACE_RING_DIR", "rings");
        let mut running = job.start("recording/busy.c", 1, &[]);
        running.wait_for_output("busy", 1);
        assert_eq!(exchanges(job), 400_000, "a reader on the node sees it all");
        fs::rename(job.path("rings"), job.path("out-of-reach")).unwrap();
        assert!(exchanges(job) < 400_000, "one elsewhere does not");
        fs::rename(job.path("out-of-reach"), job.path("rings")).unwrap();

        let untouched = job.trace_bytes();
        job.go();
        wait_until("the stall is written", || job.trace_bytes() != untouched);
        running.kill();
        fs::remove_dir_all(job.path("rings")).unwrap();
        assert_eq!(exchanges(job), 400_000);
    });
}

#[test]
fn collect_completes_a_summary_that_was_killed_between_two_writes() {
    on_open_mpi(|job| {
        job.env("MPITRACE_MODE", "summary").env("MPITRACE_RING_DIR", "rings");
        let mut running = job.start("recording/busy.c", 1, &[]);
        running.wait_for_output("busy", 1);
        running.kill();
        job.tool(&["collect"]).succeeded();
        assert_eq!((job.files_in("rings").len(), exchanges(job)), (0, 400_000));
    });
}

#[test]
fn open_mpis_objects_may_be_in_a_second_library_and_a_later_abi_is_only_forwarded_to() {
    for (major, is_known) in [("-DMAJOR=-1", true), ("-DMAJOR=2", false)] {
        on_open_mpi(|job| {
            let facade = job.mpi.build_library("recording/facade.c", &[major, "-Wl,--no-as-needed"]);
            job.preload(&[&library(), &facade]).run("patterns/ring.c", 2, &[]);
            assert_eq!(job.path("traces").exists(), is_known);
            if is_known {
                assert_eq!(job.messages(), ring(2, 20, 960));
            }
        });
    }
}

#[test]
fn an_mpi_that_is_preloaded_before_the_library_is_named() {
    on_open_mpi(|job| {
        let mpi = job.mpi.library();
        let outcome = job.preload(&[&mpi, &library()]).run("patterns/ring.c", 2, &[]);
        assert!(
            matches!(outcome.tracer_lines()[..], [line] if line.contains("first in LD_PRELOAD")),
            "{outcome:?}"
        );
    });
}

#[test]
fn a_program_built_with_address_sanitizer_starts() {
    on_open_mpi(|job| {
        job.env("ASAN_OPTIONS", "detect_leaks=0").run_built_with(
            "patterns/ring.c",
            2,
            &["-fsanitize=address"],
        );
        assert_eq!(job.messages(), ring(2, 20, 960));
    });
}

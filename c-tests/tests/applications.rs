//! Real programs, as Debian ships them, agree cell for cell with Open MPI's own count of their messages.

use std::fs;

use c_tests::{Job, Matrix, cells, on_open_mpi, source};

/// Runs a program on 4 ranks under Open MPI's monitoring, and returns the messages that this counted.
fn run_monitored(job: &mut Job, program: &str, args: &[&str]) -> Matrix {
    let settings = [
        ("pml", "ob1,monitoring"),
        ("pml_monitoring_enable", "2"),
        ("pml_monitoring_enable_output", "3"),
        ("pml_monitoring_filename", "counted"),
        // The default algorithms of these two would be counted as the application's messages.
        ("coll_tuned_use_dynamic_rules", "1"),
        ("coll_tuned_alltoall_algorithm", "pairwise"),
        ("coll_tuned_alltoallv_algorithm", "pairwise"),
    ];
    for (name, value) in settings {
        job.env(&format!("OMPI_MCA_{name}"), value);
    }
    job.launch(&job.mpirun(program, 4, args)).succeeded();

    let reports: String =
        (0..4).map(|rank| fs::read_to_string(job.path(format!("counted.{rank}.prof"))).unwrap()).collect();
    // "E  0  1  960 bytes  20 msgs sent", where E marks the application's own.
    let counted = cells(reports.lines().filter(|line| line.starts_with("E\t")).map(|line| {
        let numbers: Vec<u64> = line.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        (numbers[0], numbers[1], numbers[3], numbers[2])
    }));
    assert!(counted.len() >= 8, "{reports}");
    counted
}

#[test]
fn lammps() {
    on_open_mpi(|job| {
        let counted =
            run_monitored(job, "lmp", &["-in", source("applications/liquid.lammps").to_str().unwrap()]);
        assert_eq!(job.messages(), counted);
        let sites = job.rows("site");
        let is_named =
            |row: &c_tests::Value| row["caller"].as_str().is_some_and(|name| name.contains("CommBrick::"));
        assert!(sites.iter().any(is_named), "a stripped library's exported names are used");
        assert_eq!(job.tool(&["check"]).status, 0);
    });
}

#[test]
fn hpc_challenge() {
    on_open_mpi(|job| {
        // HPL's input, of which each line counts by its place: order 200 in blocks of 40, on 2 x 2 ranks.
        let input = "- - HPL.out 8 1 200 1 40 0 1 2 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0";
        fs::write(job.path("hpccinf.txt"), input.replace(' ', "\n") + "\n").unwrap();
        let counted = run_monitored(job, "hpcc", &[]);
        assert_eq!(job.matrix(&[]), counted);
        assert!(fs::read_to_string(job.path("hpccoutf.txt")).unwrap().contains("Success=1"));

        // Its latency test sends an empty message and then broadcasts, while the peer broadcasts first.
        let mut findings = job.ask("check", &[])["findings"].as_array().unwrap().clone();
        findings.retain(|finding| finding["severity"] != "note");
        assert!(!findings.is_empty());
        for finding in findings {
            let is_expected = finding["kind"] == "synchronisation_deadlock";
            assert!(is_expected && finding["calls"].to_string().contains("tag 102"), "{finding}");
        }
    });
}

//! `trace-tools run` across two hosts, which are network namespaces of the test's own.

use std::fs;

use c_tests::{Job, Outcome, cells, json, library, on_each_mpi, ring, skip, source, tool};

/// Every MPI's words for "start daemons with our ssh, and talk TCP over the cable".
const OVER_THE_CABLE: &[(&str, &str)] = &[
    ("FI_PROVIDER", "tcp"),
    ("HYDRA_IFACE", "cable"),
    ("HYDRA_LAUNCHER", "rsh"),
    ("I_MPI_FABRICS", "ofi"),
    ("I_MPI_HYDRA_BOOTSTRAP", "rsh"),
    ("I_MPI_HYDRA_IFACE", "cable"),
    ("OMPI_MCA_btl", "self,tcp"),
    ("OMPI_MCA_btl_tcp_if_include", "cable"),
    ("OMPI_MCA_oob_tcp_if_include", "cable"),
    // Over UCX's TCP, MPICH 4.0 hangs in `MPI_Finalize` when one rank comes late, also untraced.
    ("UCX_TLS", "self,sysv"),
];
const REMOTE_SHELL: &[&str] = &[
    "HYDRA_LAUNCHER_EXEC",
    "I_MPI_HYDRA_BOOTSTRAP_EXEC",
    "OMPI_MCA_plm_rsh_agent",
    "PRTE_MCA_plm_ssh_agent",
];

/// Runs a test on each MPI, unless this system lets nobody make namespaces.
fn on_two_hosts(test: impl Fn(&mut Job)) {
    on_each_mpi(|job| {
        let allowed = job.traced(false).launch(&["unshare", "--map-root-user", "--net", "--mount", "true"]);
        if allowed.status != 0 {
            return skip(allowed.stderr.trim());
        }
        for (name, value) in OVER_THE_CABLE {
            _ = job.env(name, value);
        }
        for name in REMOTE_SHELL {
            _ = job.env(name, source("hosts/ssh.sh"));
        }
        test(job);
    });
}

/// Runs `BEFORE mpirun ring`, with a rank on each host.
fn launch_ring(job: &Job, before: &[&str]) -> Outcome {
    let script = source("hosts/two_hosts.sh");
    let program = job.mpi.build("patterns/ring.c", &[]);
    let launcher =
        [&job.mpi.program("mpirun"), "-host", "first,second", "-n", "2", program.to_str().unwrap()];
    job.launch(&[&[script.to_str().unwrap()], before, &launcher].concat()).succeeded()
}

#[test]
fn run_takes_the_library_the_folder_and_the_settings_to_the_other_host() {
    on_two_hosts(|job| {
        job.env("MPITRACE_EXCLUDE", "MPI_Barrier");
        let outcome = launch_ring(job, &[tool().to_str().unwrap(), "run", "-o", "a b", "--stack", "3", "--"]);
        assert!(outcome.stderr.contains("ring, 2 ranks"), "{}", outcome.stderr);

        let info = job.env("MPITRACE_DIR", "a b").ask("info", &[]);
        assert_eq!([&info["hosts"], &info["runs"]], [&json!(["first", "second"]), &json!(1)]);
        assert_eq!(job.messages(), ring(2, 20, 960));
        assert_eq!(job.matrix(&["--by", "host"]), ring(2, 20, 960));
        let settings = &job.ask("info", &[info["progress"][1]["file"].as_str().unwrap()])["settings"];
        assert_eq!([&settings["MPITRACE_STACK"], &settings["MPITRACE_EXCLUDE"]], ["3", "MPI_Barrier"]);
    });
}

#[test]
fn a_bare_preload_stays_on_the_first_host_under_open_mpi_and_the_reader_says_so() {
    on_two_hosts(|job| {
        if job.mpi.name() == "openmpi" {
            launch_ring(job, &["env", &format!("LD_PRELOAD={}", library().display())]);
            assert_eq!(job.matrix(&[]), cells([(0, 1, 20, 960)]));
            assert!(job.tool(&["matrix"]).stderr.contains("rank 1 of 2: no trace"));
        }
    });
}

#[test]
fn the_users_own_variables_reach_the_other_host_too() {
    on_two_hosts(|job| {
        if job.mpi.name() != "openmpi" {
            return;
        }
        fs::copy(job.mpi.build("launch/steady.c", &[]), job.path("steady")).unwrap();
        fs::create_dir(job.path(".openmpi")).unwrap();
        fs::write(job.path("tuning"), "-x FIRST=1\n-x SECOND=2\n").unwrap();
        job.go();
        let home = job.folder();
        job.env("HOME", home);
        let ways = [
            ("mca_base_env_list = FIRST=1;SECOND=2", ""),
            ("", "--mca mca_base_env_list 'FIRST=1;SECOND=2'"),
            ("", "-x FIRST=1 -x SECOND=2 -x LD_PRELOAD=libm.so.6"),
            ("", "--tune tuning"),
        ];
        for (configured, options) in ways {
            fs::write(job.path(".openmpi/mca-params.conf"), format!("{configured}\n")).unwrap();
            let line = format!("mpirun.openmpi {options} -host first,second -n 2 steady");
            let (script, tool) = (source("hosts/two_hosts.sh"), tool());
            let words = [script.to_str().unwrap(), tool.to_str().unwrap(), "run", "--", "sh", "-c", &line];
            let outcome = job.launch(&words).succeeded();
            assert_eq!(outcome.stdout.matches("with 1 2").count(), 2, "{line}: {outcome:?}");
            let info = job.ask("info", &[]);
            assert_eq!([&info["complete"], &info["command"]], [&json!(true), &json!(["steady"])], "{line}");
        }
    });
}

#[test]
fn a_job_id_that_stays_on_the_first_host_does_not_split_the_run() {
    on_two_hosts(|job| {
        job.env("PBS_JOBID", "4711.server");
        launch_ring(job, &[tool().to_str().unwrap(), "run", "--"]);
        let info = job.ask("info", &["--job", "4711"]);
        assert_eq!(
            [&info["runs"], &info["complete"], &info["job"]],
            [&json!(1), &json!(true), &json!("4711.server")]
        );
    });
}

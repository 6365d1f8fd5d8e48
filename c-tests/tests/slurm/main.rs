//! mpitrace on a real Slurm. The ignored tests take root and Slurm's packages: `scripts/test --slurm` runs them.

mod cluster;
mod recipes;
mod site;

use std::thread::sleep;
use std::time::Duration;

use c_tests::{Value, json, list};
use cluster::{ALL_NODES, Cluster};

#[track_caller]
fn assert_whole(info: &Value) {
    let found = [&info["complete"], &info["ranks"], &info["hosts"]];
    assert_eq!(found, [&json!(true), &json!(6), &json!(["n1", "n2", "n3"])], "{info}");
}

/// For each rank: its state, and whether its last events may be missing.
fn endings(info: &Value) -> Vec<(&str, bool)> {
    list(&info["progress"])
        .iter()
        .map(|rank| (rank["state"].as_str().unwrap(), rank["tail_unknown"] == true))
        .collect()
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn the_batch_script_traces_every_node_whatever_is_exported() {
    let cluster = Cluster::start();
    cluster.shell("ann", "cp ring app");
    let recipe = recipes::block(recipes::BATCH_SCRIPT);
    // Also untraced, Open MPI 4's mpirun finds its daemons only if PATH is exported.
    let ways = [("ALL", "srun"), ("NONE", "srun"), ("ALL", "mpirun.openmpi"), ("PATH", "mpirun.openmpi")];
    for (exported, launcher) in ways {
        let (id, output) =
            cluster.batch("ann", &format!("--export={exported}"), &recipe.replace("srun", launcher));
        assert!(output.contains("mpitrace: app, 6 ranks"), "{exported} {launcher}: {output}");
        assert_whole(&cluster.ask("ann", &format!("info scratch/traces/{id} --job {id}")));
    }
    for line in [&recipes::block(recipes::INSIDE_A_STEP), "trace-tools run -- srun --export=NONE ./app"] {
        let (id, _) = cluster.batch("ann", "", &format!("{ALL_NODES}{line}"));
        assert_whole(&cluster.ask("ann", &format!("info --job {id}.0")));
    }
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn steps_array_tasks_and_programs_are_told_apart() {
    let cluster = Cluster::start();
    let sent =
        |job: String| cluster.ask("ann", &format!("matrix --job {job}"))["cells"][0]["messages"].clone();
    let (id, _) = cluster.batch(
        "ann",
        "",
        &format!("{ALL_NODES}trace-tools run -- sh -c 'srun ./ring 3; srun ./ring 5'"),
    );
    assert_eq!([".0", ".1", ""].map(|step| sent(format!("{id}{step}"))), [3, 5, 5]);

    let task = "#!/bin/bash\ntrace-tools run -- srun ./ring $SLURM_ARRAY_TASK_ID";
    let (id, _) = cluster.batch("ann", "--array 1-3 --ntasks 2", task);
    assert_eq!(["1", "2.0", "3"].map(|task| sent(format!("{id}_{task}"))), [1, 2, 3]);

    cluster.shell("ann", "cp ring other; printf '0-3 ./ring\n4-5 ./other\n' >programs");
    for programs in ["--multi-prog programs", "-N 2 -n 4 ./ring : -N 1 -n 2 ./other"] {
        let (id, _) = cluster.batch("ann", "", &format!("{ALL_NODES}trace-tools run -- srun {programs}"));
        let info = cluster.ask("ann", &format!("info --job {id}"));
        assert_whole(&info);
        assert_eq!(info["program"], "ring+other");
    }
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn srun_with_the_wrong_plugin_is_named() {
    let cluster = Cluster::start();
    cluster.shell("ann", "echo '#include <mpi.h>\nint main(void) { MPI_Init(0, 0); MPI_Finalize(); }' | mpicc.mpich -x c - -o app");
    let (_, output) = cluster.batch(
        "ann",
        "",
        &format!("{ALL_NODES}UCX_TLS=self,sm trace-tools run -- srun --mpi=none ./app"),
    );
    assert!(output.contains("wrong launcher? srun started 6 processes"), "{output}");
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn a_killed_job_is_not_running_and_collect_completes_its_trace() {
    let cluster = Cluster::start();
    cluster.shell("ann", "printf '#!/bin/sh\nexec ./ending SIGKILL\n' >app; chmod +x app");
    let start = format!("{ALL_NODES}export SLURM_KILL_BAD_EXIT=1\n");
    let id = cluster.submit("ann", "", &format!("{start}{}", recipes::block(recipes::COLLECT)));
    cluster.await_end("ann", &id, "FAILED");
    assert_eq!((endings(&cluster.ask("ann", "info")), cluster.rings()), (vec![("died", false); 6], 0));
    assert_eq!(cluster.ask("ann", "matrix --side recv")["cells"][0]["messages"], 4000);

    let id = cluster.submit("ann", "", &format!("{start}trace-tools run -- srun ./app"));
    let output = cluster.await_end("ann", &id, "FAILED");
    assert!(!output.contains("running"), "{output}");
    assert!(endings(&cluster.ask("ann", "info")).iter().all(|ending| ending.0 == "died"));
    // Only the first node's rings are collected, and nobody else can take the others.
    for user in ["bob", "root"] {
        cluster.shell(user, "cd /; srun --nodes 3 /opt/mpitrace-*/bin/trace-tools collect /home/ann/traces");
    }
    assert_eq!(cluster.rings(), 4);
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn a_suspended_job_goes_on_and_a_deadlocked_one_is_ended() {
    let cluster = Cluster::start();
    let watched = format!("{ALL_NODES}trace-tools run --hang-timeout 3s --end-on-hang -- srun");
    let id = cluster.submit("ann", "", &format!("{watched} ./steady"));
    cluster.await_ranks("ann", &id);
    cluster.shell("root", &format!("scontrol suspend {id}"));
    // After 35 s of silence, the ranks on other nodes look dead.
    sleep(Duration::from_secs(45));
    cluster.shell("root", &format!("scontrol resume {id}"));
    sleep(Duration::from_secs(8));
    cluster.shell("ann", "touch go");
    let output = cluster.await_end("ann", &id, "COMPLETED");
    assert!(!output.contains("--hang-timeout"), "{output}");
    assert_whole(&cluster.ask("ann", "info"));

    let id = cluster.submit("ann", "", &format!("{watched} ./ending hang"));
    let output = cluster.await_end("ann", &id, "FAILED");
    assert!(output.contains("deadlock") && output.contains("because it hangs"), "{output}");
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn a_signal_arrives_as_often_as_without_run() {
    let cluster = Cluster::start();
    for scope in ["--batch", "--full"] {
        let counts = ["", "trace-tools run --"].map(|run| {
            let id = cluster.submit("ann", "", &format!("{ALL_NODES}rm -f go; exec {run} srun ./steady"));
            cluster.await_ranks("ann", &id);
            cluster.shell("ann", &format!("scancel {scope} --signal USR1 {id}; sleep 3; touch go"));
            let output = cluster.await_end("ann", &id, "COMPLETED");
            output
                .lines()
                .filter_map(|line| line.strip_prefix("signals: ")?.parse::<u32>().ok())
                .collect::<Vec<_>>()
        });
        // Two signals that come close together may count as one.
        let most = if scope == "--batch" { 1 } else { 2 };
        assert!(
            counts
                .iter()
                .all(|ranks| ranks.len() == 6 && ranks.iter().all(|count| (1..=most).contains(count))),
            "{scope}: {counts:?}"
        );
    }
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn srun_follows_a_placement() {
    let cluster = Cluster::start();
    let script = format!(
        "{ALL_NODES}set -e\ntrace-tools run -- srun --distribution cyclic ./ring\n\
         lstopo-no-graphics --input 'core:8 pu:1' node.xml\n{}",
        recipes::line(recipes::PLACE)
    );
    cluster.batch("ann", "", &script);
    let placement = cluster.ask("ann", "place --hosts 'n[1-3]' --ranks-per-node 2");
    let launch = list(&placement["launch"]).iter().find(|launch| launch["launcher"] == "Slurm").unwrap();
    let line = launch["command"].as_str().unwrap();
    let (_, output) =
        cluster.batch("ann", "", &format!("{ALL_NODES}{line} trace-tools run -o placed -- ./affinity"));
    let info = cluster.ask("ann", "info placed");
    for (rank, slot) in list(&placement["placement"]).iter().enumerate() {
        let cpus: Vec<_> = list(&slot["cpus"]).iter().map(Value::to_string).collect();
        assert!(output.lines().any(|line| line == format!("{rank} {}", cpus.join(" "))), "{slot}\n{output}");
        assert_eq!(info["progress"][rank]["host"], slot["host"]);
    }
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn calibrate_runs_through_srun() {
    let cluster = Cluster::start();
    // On a Cray, `cc` is MPI's compiler.
    cluster
        .shell("ann", "mkdir bin; printf '#!/bin/sh\nexec mpicc.openmpi \"$@\"\n' >bin/cc; chmod +x bin/cc");
    let printed = cluster.shell("ann", &format!("PATH=~/bin:$PATH\n{}", recipes::line(recipes::CALIBRATE)));
    assert!(printed.contains("within nodes") && printed.contains("between nodes"), "{printed}");
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn run_works_inside_a_container() {
    let cluster = Cluster::start();
    // The image is only a frame, into which the node's own programs and MPI are bound.
    let build = "cp ring app; mkdir -p frame/{usr,etc,run}; for it in bin lib lib64; do ln -s usr/$it frame/$it; done\n\
                 apptainer build image.sif frame";
    cluster.shell("ann", build);
    // The nodes' users have no FUSE, with which Apptainer would mount the image.
    let settings =
        "export APPTAINER_UNSQUASH=1 APPTAINER_BIND=/usr,/etc/alternatives,/etc/openmpi,/run/cluster";
    cluster.batch("ann", "", &format!("{ALL_NODES}{settings}\n{}", recipes::block(recipes::CONTAINER)));
    assert_whole(&cluster.ask("ann", "info"));
}

//! A cluster whose staff trace every job, as the manual tells them to.

use c_tests::{json, list};

use crate::cluster::{ALL_NODES, Cluster};
use crate::{assert_whole, endings, recipes};

fn tracing_every_job() -> Cluster {
    let cluster = Cluster::start();
    cluster.shell("root", &recipes::block(recipes::SITE_DEFAULTS));
    let lines = recipes::block(recipes::SLURM_CONF);
    cluster.shell(
        "root",
        &format!("cat >>/etc/slurm/slurm.conf <<END\n{lines}END\nscontrol reconfigure; sleep 2"),
    );
    cluster
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn each_users_jobs_are_traced_privately_and_summed_up() {
    let cluster = tracing_every_job();
    for (user, options, launcher) in [("ann", "--export=NONE", "srun"), ("bob", "", "mpirun.openmpi")] {
        let (id, output) = cluster.batch(user, options, &format!("{ALL_NODES}{launcher} ./ring"));
        assert_eq!(output.matches("mpitrace: ring, 6 ranks").count(), 1, "{output}");
        let info = cluster.ask(user, &format!("info /srv/mpitrace/{user}/{id}"));
        assert_whole(&info);
        assert_eq!(info["totals_only"], true);
    }
    assert_eq!(cluster.shell("root", "stat --format '%U %a' /srv/mpitrace/*"), "ann 700\nbob 700");
    assert_eq!(cluster.shell("root", "find /srv/mpitrace/* /home/*/slurm-* -user root"), "");
    assert_eq!(list(&cluster.ask("root", "jobs /srv/mpitrace")["users"]).len(), 2);
    let as_ann = cluster.ask("ann", "jobs /srv/mpitrace");
    let seen = [&as_ann["total"]["runs"], &as_ann["jobs"][0]["user"], &as_ann["skipped"][0]["folder"]];
    assert_eq!(seen, [&json!(1), &json!("ann"), &json!("/srv/mpitrace/bob")]);
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn each_task_of_an_array_gets_its_own_summary() {
    let cluster = tracing_every_job();
    let (id, _) = cluster.batch(
        "ann",
        "--array 2-4",
        "#!/bin/bash\nsrun --ntasks $SLURM_ARRAY_TASK_ID --overcommit ./ring",
    );
    for task in 2..=4 {
        let output = cluster.output("ann", &format!("{id}_{task}"));
        let summaries: Vec<_> = output.lines().filter(|line| line.starts_with("mpitrace: ring")).collect();
        assert!(
            matches!(summaries[..], [line] if line.contains(&format!("{task} ranks"))),
            "{task}: {output}"
        );
    }
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn the_summary_finds_an_output_file_that_is_named_by_a_pattern() {
    let cluster = tracing_every_job();
    let patterns = [
        "--job-name melt --output 'out/%x %j-%N'",
        "--output out/%4j.%n.%t.%J.%s%%",
        "--array 7 --error out/%u-%3A_%2a",
    ];
    for pattern in patterns {
        cluster.shell("ann", "rm -rf out; mkdir out");
        cluster.batch("ann", pattern, &format!("{ALL_NODES}srun ./ring"));
        let output = cluster.shell("ann", "cat out/*");
        assert_eq!(output.matches("mpitrace: ring, 6 ranks").count(), 1, "{pattern}: {output}");
    }
    assert_eq!(cluster.ask("ann", "jobs")["total"]["runs"], patterns.len());
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn a_requeued_job_gets_a_summary_of_its_last_attempt() {
    let cluster = tracing_every_job();
    let script = format!("{ALL_NODES}[ \"$SLURM_RESTART_COUNT\" ] || exec srun ./steady\nsrun ./ring");
    let id = cluster.submit("ann", "", &script);
    cluster.await_ranks("ann", &id);
    cluster.shell("root", &format!("scontrol requeue {id}"));
    let output = cluster.await_end("ann", &id, "COMPLETED");
    assert_eq!(output.matches("mpitrace: ring, 6 ranks").count(), 1, "{output}");
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn the_users_own_settings_and_programs_are_left_alone() {
    let cluster = tracing_every_job();
    let own = "export MPITRACE_DIR=mine MPITRACE_MODE=trace LD_PRELOAD=libm.so.6";
    let (_, output) =
        cluster.batch("ann", "", &format!("{ALL_NODES}{own}\nsrun ./ring\nsrun printenv LD_PRELOAD"));
    assert_eq!(output.matches("libm.so.6:/opt/mpitrace").count(), 6, "{output}");
    assert_eq!(cluster.ask("ann", "info mine")["totals_only"], false);

    let (_, output) =
        cluster.batch("ann", "--export=ALL,MPITRACE_MODE=off", &format!("{ALL_NODES}srun ./ring"));
    assert!(!output.contains("mpitrace"), "{output}");

    cluster.shell("ann", "echo 'int main(void) { return 0; }' | cc -fsanitize=address -x c - -o sanitised");
    let serial = "set -e\n./sanitised\nASAN_OPTIONS=detect_leaks=0 srun ./sanitised";
    assert_eq!(cluster.batch("ann", "", &format!("{ALL_NODES}{serial}")).1, "");
    assert_eq!(cluster.shell("ann", "ls -A /srv/mpitrace/ann"), "");

    let (_, output) = cluster.batch("ann", "", &format!("{ALL_NODES}trace-tools run -- srun ./ring"));
    assert_eq!(output.matches("mpitrace: ring, 6 ranks").count(), 1, "{output}");
}

#[test]
#[ignore = "starts a Slurm cluster; see scripts/test --slurm"]
fn a_job_at_its_time_limit_loses_nothing() {
    let cluster = tracing_every_job();
    let id = cluster.submit("ann", "--time 1", &format!("{ALL_NODES}srun ./ending hang"));
    let output = cluster.await_end("ann", &id, "TIMEOUT");
    assert!(output.contains("mpitrace: ending, 6 ranks") && output.contains("in MPI_Sendrecv"), "{output}");
    let info = cluster.ask("ann", &format!("info /srv/mpitrace/ann/{id}"));
    assert_eq!((endings(&info), cluster.rings()), (vec![("died", false); 6], 0));
    assert_eq!(cluster.shell("root", "sinfo --noheader --states drain --format %N"), "");
}

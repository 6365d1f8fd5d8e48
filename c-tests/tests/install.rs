//! Each way to install, and then a traced program outside the checkout.
//!
//! The ignored tests make optimised builds, which take minutes: `scripts/test --install` runs them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use c_tests::{Job, on_each_mpi, on_open_mpi, ring, source, tool};

const BUILDING: Duration = Duration::from_secs(3600);

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Runs `scripts/package`, and unpacks its tarball as `folder`.
fn unpack(job: &mut Job, options: &[&str], folder: &str) {
    let script = source("../scripts/package");
    let words = [&[text(&script), "--output", "."], options].concat();
    let tarball = job.traced(false).time_limit(BUILDING).launch(&words).succeeded().stdout;
    fs::create_dir(job.path(folder)).unwrap();
    job.launch(&["tar", "-xf", tarball.trim(), "--strip-components=1", "-C", folder]).succeeded();
}

/// Traces a program on each MPI with an installed tool, whose library must not be the checkout's.
fn assert_traces(installed: &Path) {
    on_each_mpi(|job| {
        fs::copy(job.mpi.build("patterns/ring.c", &[]), job.path("ring")).unwrap();
        let run = [text(installed), "run", "--"].map(String::from).into_iter();
        let words = Vec::from_iter(run.chain(job.mpirun("./ring", 2, &[])));
        job.traced(false).launch(&words).succeeded();
        assert_eq!(job.messages(), ring(2, 20, 960));
        let library = job.launch(&[text(installed), "lib"]).succeeded().stdout;
        assert!(
            Path::new(&library).starts_with(std::env::temp_dir()) && !library.contains("target"),
            "{library}"
        );
    });
}

#[test]
fn the_tarball_works_wherever_it_is_unpacked() {
    on_open_mpi(|job| {
        // LD_PRELOAD cannot hold this name, so the tool has to use a copy of the library.
        unpack(job, &["--from", text(tool().parent().unwrap())], "my tools");
        assert_traces(&job.path("my tools/bin/trace-tools"));

        fs::rename(job.path("my tools"), job.path("moved")).unwrap();
        let script = r#"set -e
            . /usr/share/modules/init/bash
            module use "$PWD/moved/share/modulefiles" && module load mpitrace
            trace-tools lib
            echo '#include <mpitrace.h>' | cc -fsyntax-only -x c -
            python3 -Bc 'import mpitrace'
            . moved/share/bash-completion/completions/trace-tools && complete -p trace-tools >&2
            grep -q -- sysroot "${MANPATH%%:*}/man1/trace-tools-profile.1"
            gfortran -c moved/include/mpitrace.f90"#;
        let library = job.launch(&["bash", "-c", script]).succeeded().stdout;
        assert_eq!(library.trim(), text(&job.path("moved/lib/libmpitrace.so")));
    });
}

#[test]
fn the_auto_module_traces_with_the_sites_defaults_and_spares_other_programs() {
    on_open_mpi(|job| {
        unpack(job, &["--from", text(tool().parent().unwrap())], "tools");
        fs::write(job.path("tools/etc/mpitrace.conf"), "MPITRACE_DIR=~/site/%j\n").unwrap();
        let script = r#"set -e
            cc -fsanitize=address "$0" -o sanitised
            . /usr/share/modules/init/bash
            module use "$PWD/tools/share/modulefiles" && module load mpitrace-auto
            ./sanitised
            "$@"
            module unload mpitrace-auto
            env"#;
        let mut words = ["bash", "-c", script, text(&source("launch/plain.c"))].map(String::from).to_vec();
        words.extend(job.mpirun(job.mpi.build("patterns/ring.c", &[]), 2, &[]));
        let home = job.folder();
        job.env("HOME", home).env("PBS_JOBID", "7").env("ASAN_OPTIONS", "detect_leaks=0");
        let afterwards = job.launch(&words).succeeded().stdout;
        assert_eq!(job.matrix(&["site/7"]), ring(2, 20, 960));
        assert_eq!(job.path("site").metadata().unwrap().mode() & 0o777, 0o700);
        for trace in ["libmpitrace", "start-rank", "verify_asan", "MPITRACE_*"] {
            assert!(!afterwards.contains(trace), "{trace} stays after unloading");
        }
    });
}

#[test]
#[ignore = "makes an optimised build; see scripts/test --install"]
fn the_release_tarball_needs_no_glibc_newer_than_2_28() {
    on_open_mpi(|job| {
        unpack(job, &[], "release");
        for file in ["release/bin/trace-tools", "release/lib/libmpitrace.so"] {
            let needs = job.launch(&["readelf", "--dynamic", "--version-info", file]).succeeded().stdout;
            let minors = needs
                .split("GLIBC_2.")
                .skip(1)
                .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok());
            assert!(minors.max().unwrap() <= 28 && !needs.contains("PATH)"), "{needs}");
        }
        assert_traces(&job.path("release/bin/trace-tools"));
    });
}

#[test]
#[ignore = "makes an optimised build; see scripts/test --install"]
fn cargo_install_from_git_alone_gives_a_working_tool() {
    on_open_mpi(|job| {
        let checkout = source("..").canonicalize().unwrap();
        let (url, built) = (format!("file://{}", text(&checkout)), checkout.join("target/install"));
        let install = ["cargo", "install", "--git", &url, "trace-tools", "--root", "cargo", "--target-dir"];
        // Cargo passes the checkout's settings on to its tests, and a user's shell has none of them.
        let words = [&["env", "-u", "TRACE_TOOLS_EMBED"], &install[..], &[text(&built)]].concat();
        job.traced(false).time_limit(BUILDING).launch(&words).succeeded();
        assert_eq!(job.files_in("cargo/bin"), [job.path("cargo/bin/trace-tools")]);
        assert_traces(&job.path("cargo/bin/trace-tools"));
    });
}

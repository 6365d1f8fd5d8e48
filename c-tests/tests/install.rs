//! Each way to install, and then a traced program outside the checkout.
//!
//! The ignored tests make optimised builds, which take minutes: `scripts/test --install` runs them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use c_tests::{Job, Mpi, library, on_each_mpi, on_open_mpi, python, python_extension, ring, source, tool};

const BUILDING: Duration = Duration::from_secs(3600);

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// What `scripts/package` makes.
struct Packages {
    tarball: PathBuf,
    wheel: PathBuf,
}

/// Those of the build under test, without its symbols, which would double the time to pack it.
static UNDER_TEST: LazyLock<Packages> = LazyLock::new(|| {
    let job = Job::new(Mpi::named("openmpi"));
    let files = [tool(), library(), python_extension()];
    assert!(job.command("install").args(["--strip", "-t", "."]).args(files).status().unwrap().success());
    Packages::make("under-test", &["--from", text(&job.folder())])
});
/// Those of an optimised build for glibc 2.28.
static RELEASE: LazyLock<Packages> = LazyLock::new(|| Packages::make("release", &[]));

impl Packages {
    fn make(name: &str, options: &[&str]) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("packages").join(name);
        _ = fs::remove_dir_all(&folder);
        let (script, mut job) = (source("../scripts/package"), Job::new(Mpi::named("openmpi")));
        let words = [&[text(&script), "--output", text(&folder)], options].concat();
        let tarball = job.traced(false).time_limit(BUILDING).launch(&words).succeeded().stdout;
        let wheel = job.files_in(&folder).into_iter().find(|file| text(file).ends_with(".whl"));
        Self {
            tarball: tarball.trim().into(),
            wheel: wheel.expect("a wheel, from `cargo build --workspace`"),
        }
    }

    /// Unpacks the tarball as `folder`.
    fn unpack(&self, job: &mut Job, folder: &str) {
        fs::create_dir(job.path(folder)).unwrap();
        let words = ["tar", "-xf", text(&self.tarball), "--strip-components=1", "-C", folder];
        job.traced(false).time_limit(BUILDING).launch(&words).succeeded();
    }
}

/// Makes the virtual environment `env`, and has pip install into it.
fn pip_install(job: &mut Job, arguments: &[&str]) {
    let python = python();
    job.traced(false).time_limit(BUILDING);
    job.launch(&[text(&python), "-m", "venv", "--without-pip", "env"]).succeeded();
    job.launch(&[&[text(&python), "-m", "pip", "--python", "env", "install"], arguments].concat())
        .succeeded();
}

/// Traces a job with what is in `env`, and gives what an expression about that `run` prints there.
fn trace_and_read(job: &mut Job, expression: &str) -> String {
    assert_traces(&job.path("env/bin/trace-tools"));
    let run = ["env/bin/trace-tools", "run", "--"].map(String::from).into_iter();
    let words = Vec::from_iter(run.chain(job.mpirun(job.mpi.build("patterns/ring.c", &[]), 2, &[])));
    job.launch(&words).succeeded();
    let script = format!("import mpitrace; run = mpitrace.open(); print({expression}, end='')");
    job.launch(&["env/bin/python", "-c", &script]).succeeded().stdout
}

/// The same, for an environment that has pyarrow.
fn assert_traces_and_reads(job: &mut Job) {
    let messages = "run.matrix()['messages'].to_pylist(), run.messages().read_all().num_rows";
    assert_eq!(trace_and_read(job, messages), "[20, 20] 40");
}

fn assert_needs_glibc_2_28_at_most(job: &Job, file: &str) {
    let needs = job.launch(&["readelf", "--dynamic", "--version-info", file]).succeeded().stdout;
    let minors = needs
        .split("GLIBC_2.")
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok());
    assert!(minors.max().unwrap() <= 28 && !needs.contains("PATH)"), "{needs}");
}

/// The checkout's URL, and a folder in which the builds from it share their dependencies.
fn git_url_and_target() -> (String, PathBuf) {
    let checkout = source("..").canonicalize().unwrap();
    (format!("file://{}", text(&checkout)), checkout.join("target/install"))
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
        UNDER_TEST.unpack(job, "my tools");
        assert_traces(&job.path("my tools/bin/trace-tools"));

        fs::rename(job.path("my tools"), job.path("moved")).unwrap();
        let script = r#"set -e
            . /usr/share/modules/init/bash
            module use "$PWD/moved/share/modulefiles" && module load mpitrace
            trace-tools lib
            echo '#include <mpitrace.h>' | cc -fsyntax-only -x c -
            python3 -Bc 'import mpitrace; mpitrace.region, mpitrace.Run.profile'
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
        UNDER_TEST.unpack(job, "tools");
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
fn the_wheel_alone_gives_the_tool_the_library_and_a_typed_module() {
    on_open_mpi(|job| {
        pip_install(job, &["--no-index", "--no-deps", text(&UNDER_TEST.wheel)]);
        assert_eq!(trace_and_read(job, "run.json('matrix')['total']['messages']"), "40");
        fs::copy(source("python/typed.py"), job.path("typed.py")).unwrap();
        let mypy = ["-m", "mypy", "--strict", "--python-executable", "env/bin/python", "typed.py"];
        job.launch(&[&[text(&python())], &mypy[..]].concat()).succeeded();
    });
}

#[test]
#[ignore = "makes an optimised build; see scripts/test --install"]
fn the_release_wheel_traces_a_job_and_runs_the_notebook() {
    on_open_mpi(|job| {
        assert!(text(&RELEASE.wheel).contains("-cp310-abi3-manylinux_2_28_"));
        pip_install(
            job,
            &["--only-binary", ":all:", text(&RELEASE.wheel), "pandas", "nbclient", "ipykernel"],
        );
        assert_needs_glibc_2_28_at_most(job, "env/bin/trace-tools");
        assert_needs_glibc_2_28_at_most(job, "env/bin/libmpitrace.so");
        assert_traces_and_reads(job);

        fs::copy(source("../docs/examples/tour.ipynb"), job.path("tour.ipynb")).unwrap();
        let home = job.folder();
        job.env("HOME", home).launch(&["env/bin/jupyter-execute", "--inplace", "tour.ipynb"]).succeeded();
        let shown = fs::read_to_string(job.path("tour.ipynb")).unwrap();
        assert!(shown.contains("text/html") && shown.contains("MPI takes"), "{shown}");
    });
}

#[test]
#[ignore = "makes an optimised build; see scripts/test --install"]
fn pip_installs_from_git() {
    on_open_mpi(|job| {
        let (url, built) = git_url_and_target();
        pip_install(job.env("CARGO_TARGET_DIR", built), &[&format!("git+{url}")]);
        assert_traces_and_reads(job);
    });
}

#[test]
#[ignore = "makes an optimised build; see scripts/test --install"]
fn the_release_tarball_needs_no_glibc_newer_than_2_28() {
    on_open_mpi(|job| {
        RELEASE.unpack(job, "release");
        for file in ["bin/trace-tools", "lib/libmpitrace.so", "lib/python/mpitrace/_native.abi3.so"] {
            assert_needs_glibc_2_28_at_most(job, &format!("release/{file}"));
        }
        assert_traces(&job.path("release/bin/trace-tools"));
    });
}

#[test]
#[ignore = "makes an optimised build; see scripts/test --install"]
fn cargo_install_from_git_alone_gives_a_working_tool() {
    on_open_mpi(|job| {
        let (url, built) = git_url_and_target();
        let install = ["cargo", "install", "--git", &url, "trace-tools", "--root", "cargo", "--target-dir"];
        // Cargo passes the checkout's settings on to its tests, and a user's shell has none of them.
        let words = [&["env", "-u", "TRACE_TOOLS_EMBED"], &install[..], &[text(&built)]].concat();
        job.traced(false).time_limit(BUILDING).launch(&words).succeeded();
        assert_eq!(job.files_in("cargo/bin"), [job.path("cargo/bin/trace-tools")]);
        assert_traces(&job.path("cargo/bin/trace-tools"));
    });
}

#[test]
fn the_conda_recipe_has_the_workspaces_version() {
    let recipe = fs::read_to_string(source("../packaging/conda/recipe.yaml")).unwrap();
    assert!(recipe.contains(&format!("  version: {}\n", env!("CARGO_PKG_VERSION"))));
}

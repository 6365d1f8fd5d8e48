//! The `MPITRACE_*` settings. A bad one gets a warning and its default.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use trace_format::Retention;
use trace_format::model::schedule::Schedule;
use trace_format::ring::Geometry;
use trace_format::settings::{self as common, Given, values};

use crate::settings::{self, Globs, Settings};

/// The settings of this process. [`common::Settings`] says what those mean that `trace-tools` reads too.
pub struct Config {
    pub off: bool,
    pub dir: PathBuf,
    pub private_dir: Option<PathBuf>,
    pub ring_dir: Option<PathBuf>,
    pub ring: Geometry,
    pub quiet: bool,
    pub host: Option<String>,
    pub retention: Retention,
    pub options: Settings,
    pub hang_timeout: Option<Duration>,
    pub schedule: Option<Schedule>,
    /// What was given and accepted, for the trace's header.
    pub accepted: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

impl Config {
    pub fn read(environment: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let mut given = Given::new(environment, site_file().as_deref());
        let common::Settings { off, dir, private_dir, ring_dir, ring, quiet, host, retention, hang_timeout } =
            common::Settings::take(&mut given);
        let (options, schedule) = (options(&mut given), schedule(&mut given));
        given.warn_of_unknown_names();
        let Given { accepted, warnings, .. } = given;
        Self {
            off,
            dir,
            private_dir,
            ring_dir,
            ring,
            quiet,
            host,
            retention,
            options,
            hang_timeout,
            schedule,
            accepted,
            warnings,
        }
    }
}

/// The file of defaults of the installation that this library belongs to.
fn site_file() -> Option<PathBuf> {
    let library = crate::sys::loader::module_at(site_file as *const () as usize)?;
    common::installed_file(OsStr::from_bytes(library.name.to_bytes()).as_ref())
}

fn options(given: &mut Given) -> Settings {
    let rate = "a number of samples per second from 1 to 20000";
    let (counters, node_counters) = given.list("COUNTERS", |text, warnings| {
        (settings::counters(text, crate::sys::process::vendor(), warnings), settings::node_counters(text))
    });
    Settings {
        frames: given
            .parse("STACK", "a number from 1 to 256", settings::frames)
            .unwrap_or(settings::DEFAULT_FRAMES),
        sample_rate: given.parse("SAMPLE", rate, settings::sample_rate).filter(|&rate| rate > 0),
        counters,
        node_counters,
        starts_paused: given.parse("START", "on or off", values::switch) == Some(false),
        excluded: given.list("EXCLUDE", settings::excluded),
        regions: given.parse("REGIONS", "a list", Globs::parse),
        excluded_regions: given.parse("EXCLUDE_REGIONS", "a list", Globs::parse).unwrap_or_default(),
        checks_buffers: given.parse("CHECK", "buffers or off", settings::checks_buffers) == Some(true),
        measures_openmp: given.parse("OPENMP", "on or off", values::switch) != Some(false),
        records_files: given.parse("IO", "on or off", values::switch) == Some(true),
    }
}

fn schedule(given: &mut Given) -> Option<Schedule> {
    let path = given.path("SCHEDULE")?;
    let read = std::fs::read_to_string(&path).map_err(|error| error.to_string());
    let warn = |why| {
        let path = path.display();
        given.disregard("SCHEDULE");
        given.warnings.push(format!("MPITRACE_SCHEDULE={path} cannot be used: {why}; going on without it"));
    };
    read.and_then(|text| text.parse()).map_err(warn).ok()
}

//! The `MPITRACE_*` settings, parsed in one place for the library and for `trace-tools`.

mod folder;
mod given;
mod glob;
mod site;
#[cfg(test)]
mod tests;
pub mod typed;
pub mod values;

use std::path::PathBuf;
use std::time::Duration;

pub use folder::{Placeholders, literal};
pub use given::Given;
pub use glob::{Case, Glob};
pub use site::installed_file;
use values::Mode;

use crate::Retention;
use crate::ring::Geometry;

/// What the name of every setting begins with.
pub const PREFIX: &str = "MPITRACE_";
/// The variable through which `trace-tools run` marks the ranks of its own job.
pub const TOKEN: &str = "MPITRACE_RUN_TOKEN";

const DEFAULT_FOLDER: &str = "traces";
const DEFAULT_BUFFER: u64 = 2 << 20;

/// Whether to record, where to, and how much to keep.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `MPITRACE_MODE=off`: calls are only forwarded.
    pub off: bool,
    /// The trace folder, with its placeholders filled in. It may be relative.
    pub dir: PathBuf,
    /// The part of `dir` that is the user's or the job's own, if the site's file chose the folder.
    /// Nobody else should be able to enter it.
    pub private_dir: Option<PathBuf>,
    /// The folder for the rings, if one was named.
    pub ring_dir: Option<PathBuf>,
    /// The size of each thread's ring.
    pub ring: Geometry,
    /// Whether the closing line is left out.
    pub quiet: bool,
    /// What to call this host.
    pub host: Option<String>,
    /// Which events are kept.
    pub retention: Retention,
    /// After how long a rank says that it is stuck.
    pub hang_timeout: Option<Duration>,
}

impl Settings {
    /// Takes these settings out of `given`, which notes a warning for each bad one.
    pub fn take(given: &mut Given) -> Self {
        let (mode, retention) = mode_and_retention(given);
        let placeholders = given.placeholders.clone();
        let dir_is_the_sites = given.is_from_site("DIR");
        let pattern = given.path("DIR").unwrap_or_else(|| DEFAULT_FOLDER.into());
        let default_ring = Geometry::new(DEFAULT_BUFFER).expect("the default is within the limits");
        Self {
            off: mode == Mode::Off,
            dir: placeholders.expand(&pattern),
            private_dir: placeholders.users_part(&pattern).filter(|_| dir_is_the_sites),
            ring_dir: given.path("RING_DIR").map(|pattern| placeholders.expand(&pattern)),
            ring: given.checked("BUFFER", values::buffer).unwrap_or(default_ring),
            quiet: given.parse("QUIET", "on or off", values::switch).unwrap_or(false),
            host: given.parse("HOST", "a name", |text| Some(text.into())),
            retention,
            hang_timeout: given.checked("HANG_TIMEOUT", values::timeout).flatten(),
        }
    }
}

fn mode_and_retention(given: &mut Given) -> (Mode, Retention) {
    let (mode_is_the_sites, keep_is_the_sites) = (given.is_from_site("MODE"), given.is_from_site("KEEP"));
    let mode = given.checked("MODE", values::mode).unwrap_or(Mode::Trace);
    let kept = given.checked("KEEP", values::keep);
    match (mode, kept) {
        // A user who asks for events gets them, where summaries are only the site's default.
        (Mode::Summary, Some(kept)) if mode_is_the_sites && !keep_is_the_sites => {
            given.disregard("MODE");
            (Mode::Trace, kept)
        }
        (Mode::Summary, Some(_)) => {
            given.disregard("KEEP");
            if !keep_is_the_sites {
                let warning =
                    format!("{PREFIX}KEEP has no effect, since {PREFIX}MODE=summary keeps no events");
                given.warnings.push(warning);
            }
            (mode, Retention::Totals)
        }
        (Mode::Summary, None) => (mode, Retention::Totals),
        _ => (mode, kept.unwrap_or_default()),
    }
}

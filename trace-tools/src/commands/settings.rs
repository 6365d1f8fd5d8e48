//! The library's settings as options of `run`.

use std::ffi::OsString;
use std::time::Duration;

use trace_base::units;
use trace_format::settings::{PREFIX, values};

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident $value:literal $($check:ident)?;)*) => {
        /// The library's settings. Most are left for the library to check, which falls back on its default.
        #[derive(clap::Args)]
        #[command(next_help_heading = "Recording (--stack sets MPITRACE_STACK, and so on)")]
        pub struct Settings {
            $($(#[$doc])* #[arg(long, value_name = $value $(, value_parser = $check)?)] $name: Option<OsString>,)*
        }

        impl Settings {
            /// The settings that were given as options, as environment variables.
            pub fn variables(&self) -> Vec<(String, OsString)> {
                let options = [$((stringify!($name), &self.$name)),*].into_iter();
                let given = options.filter_map(|(name, value)| Some((name, value.clone()?)));
                given.map(|(name, value)| (format!("{PREFIX}{}", name.to_uppercase()), value)).collect()
            }
        }
    };
}

settings! {
    /// `summary` keeps totals only, in space that does not grow with time. `off` records nothing
    mode "trace|summary|off" mode;
    /// Keep only the events of about the last 5min, or 500MB for each rank, and totals for the whole run
    keep "TIME|SIZE" keep;
    /// Frames of the application's stack to keep per call
    stack "N";
    /// Stack samples per CPU second outside MPI
    sample "HZ";
    /// Counters by perf or PAPI preset name, and a node's energy, temperature or network
    counters "NAME,...";
    /// Functions to leave out
    exclude "GLOB,...";
    /// Regions to record, if not all
    regions "GLOB,...";
    /// Regions to leave out
    exclude_regions "GLOB,...";
    /// `off` waits for MPI_Pcontrol(1)
    start "on|off";
    /// Also record where buffers lie, so that `check` finds those that overlap or change too early
    check "buffers";
    /// `off` leaves the OpenMP runtime alone, and its threads' work unmeasured
    openmp "on|off";
    /// Also record access to files that does not go through MPI
    io "on|off";
    /// Follow this file from `explore`, which fixes the sender of each wildcard
    schedule "FILE";
    /// The size of each thread's ring, such as 4M
    buffer "SIZE";
    /// A node-local folder for the rings
    ring_dir "DIR";
}

// The default of these two is to keep every event, so a slip could fill the disk of a week-long job.

fn mode(text: &str) -> Result<OsString, String> {
    values::mode(text).map(|_| text.into())
}

/// A time may also be given as for a batch system, which the library does not take.
fn keep(text: &str) -> Result<OsString, String> {
    let spelled = match text.contains(':') {
        true => humantime::format_duration(Duration::from(units::parse_duration(text)?)).to_string(),
        false => text.into(),
    };
    values::keep(&spelled).map(|_| spelled.into())
}

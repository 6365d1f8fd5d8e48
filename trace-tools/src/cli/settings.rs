//! The library's settings as options of `run`.

use std::ffi::OsString;
use std::time::Duration;

use trace_format::Nanos;

use crate::launch::Launch;
use crate::units;

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident $value:literal $($check:ident)?;)*) => {
        /// The library's settings. Most are left for the library to check, which falls back on its default.
        #[derive(clap::Args)]
        #[command(next_help_heading = "Recording (--stack sets MPITRACE_STACK, and so on)")]
        pub struct Settings {
            $($(#[$doc])* #[arg(long, value_name = $value $(, value_parser = $check)?)] $name: Option<OsString>,)*
        }

        impl Settings {
            /// Passes those that were given on to every rank.
            pub fn apply(&self, launch: Launch) -> Launch {
                let given = [$((stringify!($name), &self.$name)),*].into_iter();
                given.fold(launch, |launch, (name, value)| match value {
                    Some(value) => launch.env(&format!("MPITRACE_{}", name.to_uppercase()), value),
                    None => launch,
                })
            }
        }
    };
}

settings! {
    /// `summary` keeps totals only, in space that does not grow with time
    mode "trace|summary" mode;
    /// Keep only the events of about the last TIME, and totals for the whole run
    keep "TIME" kept_time;
    /// Frames of the application's stack to keep per call
    stack "N";
    /// Stack samples per CPU second outside MPI
    sample "HZ";
    /// Counters by perf or PAPI preset name
    counters "NAME,...";
    /// Functions to leave out
    exclude "GLOB,...";
    /// Regions to record, if not all
    regions "GLOB,...";
    /// Regions to leave out
    exclude_regions "GLOB,...";
    /// `off` waits for MPI_Pcontrol(1)
    start "on|off";
    /// Follow this file from `explore`, which fixes the sender of each wildcard
    schedule "FILE";
    /// The size of each thread's ring, such as 4M
    buffer "SIZE";
    /// A node-local folder for the rings
    ring_dir "DIR";
}

// The default of these two is to keep every event, so a slip could fill the disk of a week-long job.

fn mode(text: &str) -> Result<OsString, String> {
    match text.trim().to_lowercase().as_str() {
        "trace" | "summary" => Ok(text.into()),
        _ => Err("expected trace or summary".into()),
    }
}

fn kept_time(text: &str) -> Result<OsString, String> {
    if matches!(text.trim().to_lowercase().as_str(), "everything" | "all") {
        return Ok(text.into());
    }
    match units::parse_duration(text)? {
        Nanos(0) => Err("to keep no events, use --mode summary".into()),
        time => Ok(humantime::format_duration(Duration::from(time)).to_string().into()),
    }
}

//! `trace-tools prolog`, the work of the task prolog with which a site traces every job.

use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;
use trace_format::settings::Settings;
use trace_launch::{library, preload};
use trace_load::settings;

use super::output::to_stdout;

/// Make the user's trace folder, and print what a Slurm task must export to be traced
#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args) -> Result<ExitCode> {
    let mut given = settings::given([]);
    let Settings { off, dir, private_dir, .. } = Settings::take(&mut given);
    // Until somebody names a folder, no job gets a `traces` in its own.
    if off || !given.accepted.contains_key("MPITRACE_DIR") {
        return Ok(ExitCode::SUCCESS);
    }
    private_dir.as_deref().map(settings::make_private).transpose()?;
    super::epilog::forget_earlier_attempt(&dir);
    let variables = preload::where_missing(library::find()?.as_os_str());
    to_stdout(|out| {
        // Slurm takes the rest of each line as it is, so a value cannot have a second one.
        for (name, value) in variables.iter().filter(|(_, value)| !value.as_bytes().contains(&b'\n')) {
            out.write_all(&[b"export ", name.as_bytes(), b"=", value.as_bytes(), b"\n"].concat())?;
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}

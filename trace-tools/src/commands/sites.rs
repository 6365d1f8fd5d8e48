//! The arguments that say how call sites are named.

use std::path::PathBuf;

use anyhow::{Context, Error, Result, ensure};
use trace_load::symbols::Symbols;

/// Where the binaries are, and which of their functions are wrappers.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Sites {
    /// Look for the traced binaries here: the root of a container or other machine, or a folder of copies
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath, help_heading = "Call sites")]
    sysroot: Vec<PathBuf>,
    /// Look through these functions, source files or libraries, as in 'mp_*,libhdf5*': a call's site is the
    /// first frame outside them
    #[arg(long, value_name = "GLOBS", help_heading = "Call sites")]
    through: Vec<String>,
}

impl Sites {
    /// What names the sites of one run.
    pub fn symbols(&self) -> Result<Symbols> {
        for root in &self.sysroot {
            ensure!(
                root.is_dir(),
                "--sysroot {}: that is no folder. Unpack or mount an image first",
                root.display()
            );
        }
        Ok(Symbols::new(
            self.sysroot.clone(),
            self.through.join(",").parse().map_err(Error::msg).context("--through")?,
        ))
    }
}

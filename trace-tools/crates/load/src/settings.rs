//! The library's settings, as the ranks that this process starts will have them.

use std::env;
use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use trace_format::settings::{Given, Settings, installed_file};
use trace_format::user;

/// The installation's file of defaults, if it has one.
pub fn site_file() -> Option<PathBuf> {
    installed_file(&env::current_exe().ok()?).filter(|file| file.exists())
}

/// The site's defaults, the environment over those, and `options` over both.
pub fn given(options: impl IntoIterator<Item = (OsString, OsString)>) -> Given {
    Given::new(env::vars_os().chain(options), site_file().as_deref())
}

/// The settings without any options. It is left to the library to warn of bad ones.
pub fn in_force() -> Settings {
    Settings::take(&mut given([]))
}

/// Makes the user's part of a site's trace folder, which nobody else may enter.
pub fn make_private(folder: &Path) -> Result<()> {
    let cannot_make = || format!("cannot make the folder {}", folder.display());
    if let Some(parent) = folder.parent() {
        std::fs::create_dir_all(parent).with_context(cannot_make)?;
    }
    let made = DirBuilder::new().mode(0o700).create(folder);
    let found = folder.symlink_metadata().map_err(|error| made.err().unwrap_or(error));
    // Where all users make their folders side by side, another could have taken this name first.
    ensure!(user::owns(&found.with_context(cannot_make)?), "{} is another user's", folder.display());
    Ok(())
}

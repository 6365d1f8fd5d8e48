//! The library's settings, as the ranks that this process starts will have them.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use trace_base::embedded::Work;
use trace_format::model::user;
use trace_format::settings::{Given, Settings, installed_file};

/// The installation's file of defaults, if it has one.
pub fn site_file() -> Option<PathBuf> {
    let tool = match Work::current() {
        Some(work) => work.tool()?.to_owned(),
        None => env::current_exe().ok()?,
    };
    installed_file(&tool).filter(|file| file.exists())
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
    user::make_private_folder(folder).with_context(|| format!("cannot make the folder {}", folder.display()))
}

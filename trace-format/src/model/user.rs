//! The user who runs this process.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::fs::{self, DirBuilder, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::model::batch::Environment;

/// The effective user id.
pub fn id() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::geteuid() }
}

/// Whether a file is this user's.
pub fn owns(file: &Metadata) -> bool {
    file.uid() == id()
}

/// Makes a folder that nobody else may enter, unless this user has it already.
pub fn make_private_folder(folder: &Path) -> io::Result<()> {
    folder.parent().map_or(Ok(()), fs::create_dir_all)?;
    let made = DirBuilder::new().mode(0o700).create(folder);
    let found = folder.symlink_metadata().map_err(|error| made.err().unwrap_or(error))?;
    // Where all users make their folders side by side, another could have taken this name first.
    owns(&found)
        .then_some(())
        .ok_or_else(|| io::Error::other(format!("{} is another user's", folder.display())))
}

/// The user's name. The environment comes first, since all the ranks of a job would ask the site's
/// directory server at once.
pub fn name(environment: Environment<'_>) -> String {
    named_in(environment).unwrap_or_else(name_in_database)
}

pub(crate) fn named_in(environment: Environment<'_>) -> Option<String> {
    ["SLURM_JOB_USER", "USER", "LOGNAME"].into_iter().filter_map(environment).find(|name| !name.is_empty())
}

/// The name in the user database, or else the id.
pub(crate) fn name_in_database() -> String {
    own_account().map_or_else(|| id().to_string(), |account| account.name)
}

pub(crate) fn home_in_database() -> Option<PathBuf> {
    Some(own_account()?.home)
}

pub(crate) fn home_of(user: &OsStr) -> Option<PathBuf> {
    let user = CString::new(user.as_bytes()).ok()?;
    // SAFETY: `look_up` passes valid places, and `user` ends with a zero.
    let account = look_up(|entry, text, found| unsafe {
        libc::getpwnam_r(user.as_ptr(), entry, text.as_mut_ptr(), text.len(), found)
    });
    Some(account?.home)
}

struct Account {
    name: String,
    home: PathBuf,
}

fn own_account() -> Option<Account> {
    // SAFETY: `look_up` passes valid places.
    look_up(|entry, text, found| unsafe {
        libc::getpwuid_r(id(), entry, text.as_mut_ptr(), text.len(), found)
    })
}

fn look_up(
    query: impl FnOnce(*mut libc::passwd, &mut [c_char], *mut *mut libc::passwd) -> c_int,
) -> Option<Account> {
    let (mut entry, mut text) = (std::mem::MaybeUninit::uninit(), vec![0; 16 << 10]);
    let mut found = std::ptr::null_mut();
    query(entry.as_mut_ptr(), &mut text, &mut found);
    // SAFETY: `found` is null, or points to `entry`, whose strings lie in `text`.
    let (name, home) =
        unsafe { found.as_ref().map(|found| (CStr::from_ptr(found.pw_name), CStr::from_ptr(found.pw_dir)))? };
    Some(Account { name: name.to_string_lossy().into(), home: OsStr::from_bytes(home.to_bytes()).into() })
}

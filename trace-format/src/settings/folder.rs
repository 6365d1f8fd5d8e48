//! `~`, `%u` and `%j` in the name of a folder.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::model::batch::{BatchJob, Environment};
use crate::model::user;

/// What `%j` stands for outside a batch job.
const NO_JOB: &str = "no-job";

/// What the environment says of the user and the job. The user database fills the gaps, when asked.
#[derive(Clone, Debug, Default)]
pub struct Placeholders {
    home: Option<String>,
    user: Option<String>,
    job: Option<String>,
}

impl Placeholders {
    /// Those of an environment.
    pub fn of(environment: Environment<'_>) -> Self {
        Self {
            home: environment("HOME").filter(|home| !home.is_empty()),
            user: user::named_in(environment),
            job: BatchJob::of(environment).map(|job| job.id),
        }
    }

    /// The folder that `pattern` stands for. `%%` is `%`, and any other `%` stays as it is.
    pub fn expand(&self, pattern: &Path) -> PathBuf {
        let (home, mut rest) = self.split_home(pattern.as_os_str().as_bytes());
        let mut path = home.into_os_string().into_vec();
        while let Some(&byte) = rest.first() {
            let value = match rest {
                [b'%', b'u', ..] => Some(self.user.clone().unwrap_or_else(user::name_in_database)),
                [b'%', b'j', ..] => Some(self.job.clone().unwrap_or_else(|| NO_JOB.into())),
                [b'%', b'%', ..] => Some("%".into()),
                _ => None,
            };
            match &value {
                Some(value) => path.extend(value.replace('/', "_").bytes()),
                None => path.push(byte),
            }
            rest = &rest[if value.is_some() { 2 } else { 1 }..];
        }
        OsString::from_vec(path).into()
    }

    /// The home folder that a leading `~` or `~name` stands for, and the rest of the pattern.
    fn split_home<'a>(&self, pattern: &'a [u8]) -> (PathBuf, &'a [u8]) {
        let (first, rest) =
            pattern.split_at(pattern.iter().position(|&b| b == b'/').unwrap_or(pattern.len()));
        let home = match first {
            b"~" => self.home.clone().map(PathBuf::from).or_else(user::home_in_database),
            [b'~', name @ ..] => user::home_of(OsStr::from_bytes(name)),
            _ => None,
        };
        home.map_or((PathBuf::new(), pattern), |home| (home, rest))
    }

    /// The outermost folder of `pattern` that is one user's own: the first within `~`, the first with
    /// `%u` in its name, or else the job's.
    pub(super) fn users_part(&self, pattern: &Path) -> Option<PathBuf> {
        let first_with =
            |mark| pattern.iter().position(|part| part.to_string_lossy().replace("%%", "").contains(mark));
        // Outside a job, all users would ask for the same folder.
        let of_job = || first_with("%j").filter(|_| self.job.is_some());
        let last = if pattern.starts_with("~") { 1 } else { first_with("%u").or_else(of_job)? };
        (last < pattern.iter().count())
            .then(|| self.expand(&PathBuf::from_iter(pattern.iter().take(last + 1))))
    }
}

/// The pattern that stands for exactly this absolute path.
pub fn literal(path: &Path) -> OsString {
    let parts: Vec<&[u8]> = path.as_os_str().as_bytes().split(|&byte| byte == b'%').collect();
    OsString::from_vec(parts.join(&b"%%"[..]))
}

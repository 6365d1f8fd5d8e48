//! The settings as text, from the environment and the site's file, while they are taken one by one.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::{PREFIX, Placeholders, TOKEN, site};

/// Variables of the project's scripts and tools, which are no settings.
const NO_SETTINGS: &[&str] = &["MPITRACE_BUILD", "MPITRACE_LIB", TOKEN];

/// The settings that have not been parsed yet, and what became of the others. Names are given without
/// their prefix. A bad value gets a warning, and reads as not set.
#[derive(Default)]
pub struct Given {
    unread: BTreeMap<String, OsString>,
    from_site: BTreeSet<String>,
    known: Vec<String>,
    /// What `~`, `%u` and `%j` stand for.
    pub placeholders: Placeholders,
    /// What was given and accepted, by full name.
    pub accepted: BTreeMap<String, String>,
    /// What was wrong.
    pub warnings: Vec<String>,
}

impl Given {
    /// The settings of `environment`, over those of the site's file. That file is the one that
    /// `MPITRACE_CONFIG` names, or else `installed`, which need not exist.
    pub fn new(environment: impl Iterator<Item = (OsString, OsString)>, installed: Option<&Path>) -> Self {
        let mut variables: BTreeMap<String, OsString> =
            environment.map(|(name, value)| (name.to_string_lossy().into_owned(), value)).collect();
        let placeholders = Placeholders::of(&|name| variables.get(name)?.to_str().map(String::from));
        variables
            .retain(|name, _| name.to_uppercase().starts_with(PREFIX) && !NO_SETTINGS.contains(&&**name));
        let mut given = Self { unread: variables, placeholders, ..Self::default() };
        match (given.path("CONFIG"), installed) {
            (Some(named), _) => given.add_defaults(&given.placeholders.expand(&named), true),
            (None, Some(installed)) => given.add_defaults(installed, false),
            (None, None) => {}
        }
        given
    }

    fn add_defaults(&mut self, file: &Path, must_exist: bool) {
        let defaults = match site::read(file, &mut self.warnings) {
            Ok(defaults) => defaults,
            Err(error) if error.kind() == io::ErrorKind::NotFound && !must_exist => return,
            Err(error) => {
                let file = file.display();
                return self.warnings.push(format!("cannot read the settings in {file}: {error}"));
            }
        };
        for (name, value) in defaults {
            if !self.unread.contains_key(&name) {
                self.from_site.insert(name.clone());
                self.unread.insert(name, value.into());
            }
        }
    }

    /// Whether a setting's value is the site's default.
    pub fn is_from_site(&self, name: &str) -> bool {
        self.from_site.contains(&format!("{PREFIX}{name}"))
    }

    /// An empty value stands for the built-in default, so it also undoes the site's.
    fn take(&mut self, name: &str) -> Option<(String, OsString)> {
        let name = format!("{PREFIX}{name}");
        self.known.push(name.clone());
        self.unread.remove_entry(&name).filter(|(_, value)| !value.to_string_lossy().trim().is_empty())
    }

    /// A setting that names a file or folder.
    pub fn path(&mut self, name: &str) -> Option<PathBuf> {
        let (name, value) = self.take(name)?;
        self.accepted.insert(name, value.to_string_lossy().into_owned());
        // A job script saved on Windows leaves a carriage return at the end of each value.
        Some(value.to_str().map_or(value.clone(), |text| text.trim_end_matches('\r').into()).into())
    }

    /// A setting whose parser says what is wrong with a bad value.
    pub fn checked<T>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let (name, value) = self.take(name)?;
        let text = value.to_string_lossy().trim().to_owned();
        let parsed = parse(&text);
        match &parsed {
            Ok(_) => drop(self.accepted.insert(name, text)),
            Err(why) => self.warnings.push(format!("{name}={text}: {why}; using the default")),
        }
        parsed.ok()
    }

    /// A setting whose bad values all get the same warning.
    pub fn parse<T>(&mut self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        self.checked(name, |text| parse(text).ok_or_else(|| format!("expected {expected}")))
    }

    /// A list, whose bad items get warnings of their own.
    pub fn list<T: Default>(&mut self, name: &str, parse: impl Fn(&str, &mut Vec<String>) -> T) -> T {
        let text = self.parse(name, "a list", |text| Some(text.to_owned()));
        text.map_or_else(T::default, |text| parse(&text, &mut self.warnings))
    }

    /// Notes that a setting which was taken has no effect.
    pub fn disregard(&mut self, name: &str) {
        self.accepted.remove(&format!("{PREFIX}{name}"));
    }

    /// Once all settings are taken: suggests the nearest of them for each name that is left.
    pub fn warn_of_unknown_names(&mut self) {
        for name in self.unread.keys() {
            let distance = |known: &&String| strsim::damerau_levenshtein(&name.to_uppercase(), known);
            if let Some(nearest) = self.known.iter().min_by_key(distance) {
                self.warnings.push(format!("{name} is not a setting; did you mean {nearest}?"));
            }
        }
    }
}

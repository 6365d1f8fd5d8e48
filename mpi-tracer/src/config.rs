//! The `MPITRACE_*` settings. A bad one gets a warning and its default.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use trace_format::Retention;
use trace_format::ring::Geometry;
use trace_format::schedule::Schedule;
use trace_format::typed::{parse_duration, parse_size};

use crate::options::settings::{self, Globs, Settings};

const PREFIX: &str = "MPITRACE_";
const DEFAULT_BUFFER: u64 = 2 << 20;

/// Settings of the project's scripts and tools, which the library lets pass.
const NOT_OURS: &[&str] = &["MPITRACE_BUILD", "MPITRACE_LIB"];

/// The settings of this process.
pub struct Config {
    /// The output folder as the user gave it.
    pub dir: PathBuf,
    pub ring_dir: Option<PathBuf>,
    pub ring: Geometry,
    pub quiet: bool,
    pub host: Option<String>,
    pub retention: Retention,
    pub options: Settings,
    pub hang_timeout: Option<Duration>,
    pub schedule: Option<Schedule>,
    /// What was given and accepted, for the trace's header.
    pub accepted: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

impl Config {
    pub fn read(environment: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let mut given = Given::new(environment);
        let config = Self {
            dir: given.path("DIR").unwrap_or_else(|| "traces".into()),
            ring_dir: given.path("RING_DIR"),
            ring: given
                .parse("BUFFER", "a size from 4K to 1G, such as 4M", |text| Geometry::new(size(text)?))
                .or(Geometry::new(DEFAULT_BUFFER))
                .expect("the default is within the limits"),
            quiet: given.parse("QUIET", "on or off", switch).unwrap_or(false),
            host: given.parse("HOST", "a name", |text| Some(text.into())),
            retention: given.retention(),
            options: given.options(),
            hang_timeout: given
                .parse("HANG_TIMEOUT", "a time with its unit, such as 10min", duration)
                .flatten(),
            schedule: given.schedule(),
            accepted: BTreeMap::new(),
            warnings: Vec::new(),
        };
        given.warn_of_unknown_names();
        Self { accepted: given.accepted, warnings: given.warnings, ..config }
    }
}

/// The `MPITRACE_*` variables, as they are taken one by one.
#[derive(Default)]
struct Given {
    unread: BTreeMap<String, OsString>,
    known: Vec<String>,
    accepted: BTreeMap<String, String>,
    warnings: Vec<String>,
}

impl Given {
    fn new(environment: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let named = environment.map(|(name, value)| (name.to_string_lossy().into_owned(), value));
        let ours =
            named.filter(|(name, _)| name.to_uppercase().starts_with(PREFIX) && !NOT_OURS.contains(&&**name));
        Self { unread: ours.collect(), ..Self::default() }
    }

    /// The value of a setting. An empty one counts as not set.
    fn take(&mut self, name: &str) -> Option<(String, OsString)> {
        let name = format!("{PREFIX}{name}");
        self.known.push(name.clone());
        self.unread.remove_entry(&name).filter(|(_, value)| !value.to_string_lossy().trim().is_empty())
    }

    fn path(&mut self, name: &str) -> Option<PathBuf> {
        let (name, value) = self.take(name)?;
        self.accepted.insert(name, value.to_string_lossy().into_owned());
        // A job script saved on Windows leaves a carriage return at the end of each value.
        Some(value.to_str().map_or(value.clone(), |text| text.trim_end_matches('\r').into()).into())
    }

    fn parse<T>(&mut self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (name, value) = self.take(name)?;
        let text = value.to_string_lossy().trim().to_owned();
        let parsed = parse(&text);
        match parsed {
            Some(_) => drop(self.accepted.insert(name, text)),
            None => self.warnings.push(format!("{name}={text} is not {expected}; using the default")),
        }
        parsed
    }

    /// A list, whose bad items get warnings of their own.
    fn list<T: Default>(&mut self, name: &str, parse: impl Fn(&str, &mut Vec<String>) -> T) -> T {
        let text = self.parse(name, "a list", |text| Some(text.to_owned()));
        text.map_or_else(T::default, |text| parse(&text, &mut self.warnings))
    }

    fn retention(&mut self) -> Retention {
        let summary = self.parse("MODE", "trace or summary", |text| match text.to_lowercase().as_str() {
            "trace" => Some(false),
            "summary" => Some(true),
            _ => None,
        });
        let kept =
            self.parse("KEEP", "a time with its unit, such as 5min, or `everything`", |text| {
                match text.to_lowercase().as_str() {
                    "everything" | "all" => Some(Retention::Everything),
                    _ => parse_duration(text).ok().filter(|time| time.0 > 0).map(Retention::Recent),
                }
            });
        if summary != Some(true) {
            return kept.unwrap_or_default();
        }
        if kept.is_some() {
            self.warnings
                .push(format!("{PREFIX}KEEP has no effect, since {PREFIX}MODE=summary keeps no events"));
        }
        Retention::Totals
    }

    fn options(&mut self) -> Settings {
        let rate = "a number of samples per second from 1 to 20000";
        Settings {
            further_frames: self
                .parse("STACK", "a number from 1 to 256", settings::further_frames)
                .unwrap_or(0),
            sample_rate: self.parse("SAMPLE", rate, settings::sample_rate).filter(|&rate| rate > 0),
            counters: self.list("COUNTERS", settings::counters),
            starts_paused: self.parse("START", "on or off", switch) == Some(false),
            excluded: self.list("EXCLUDE", settings::excluded),
            regions: self.parse("REGIONS", "a list", Globs::parse),
            excluded_regions: self.parse("EXCLUDE_REGIONS", "a list", Globs::parse).unwrap_or_default(),
        }
    }

    fn schedule(&mut self) -> Option<Schedule> {
        let path = self.path("SCHEDULE")?;
        let read = std::fs::read_to_string(&path).map_err(|error| error.to_string());
        let warn = |why| {
            let path = path.display();
            self.accepted.remove("MPITRACE_SCHEDULE");
            self.warnings
                .push(format!("MPITRACE_SCHEDULE={path} cannot be used: {why}; going on without it"));
        };
        read.and_then(|text| text.parse()).map_err(warn).ok()
    }

    fn warn_of_unknown_names(&mut self) {
        for name in self.unread.keys() {
            let distance = |known: &&String| strsim::damerau_levenshtein(&name.to_uppercase(), known);
            if let Some(nearest) = self.known.iter().min_by_key(distance) {
                self.warnings.push(format!("{name} is not a setting; did you mean {nearest}?"));
            }
        }
    }
}

fn switch(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "1" | "on" | "yes" | "true" | "y" => Some(true),
        "0" | "off" | "no" | "false" | "n" => Some(false),
        _ => None,
    }
}

/// A length of time, or none for `off` and 0.
fn duration(text: &str) -> Option<Option<Duration>> {
    if switch(text) == Some(false) {
        return Some(None);
    }
    let time = Duration::from_nanos(parse_duration(text).ok()?.0);
    Some((!time.is_zero()).then_some(time))
}

/// A buffer's size. As usual for memory, `K`, `KB` and `KiB` all mean 1,024 bytes.
fn size(text: &str) -> Option<u64> {
    parse_size(text.strip_suffix(['b', 'B']).unwrap_or(text)).ok().map(|size| size.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(settings: &[(&str, &str)]) -> Config {
        Config::read(settings.iter().map(|(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for text in ["4M", "4MiB", "4mb", " 4 MB\r", "4096k", "4194304", "4.0m"] {
            let config = read(&[("MPITRACE_BUFFER", text)]);
            assert_eq!((Some(config.ring), config.warnings), (Geometry::new(4 << 20), vec![]), "{text}");
        }
    }

    #[test]
    fn times_are_read_as_people_type_them() {
        for text in ["90s", "1.5min", "1min 30s", "90 S\r", "90000ms", "1.5 Minutes"] {
            let config = read(&[("MPITRACE_HANG_TIMEOUT", text)]);
            assert_eq!(
                (config.hang_timeout, config.warnings),
                (Some(Duration::from_secs(90)), vec![]),
                "{text}"
            );
        }
        for (text, warnings) in [("off", 0), ("0s", 0), ("90", 1), ("soon", 1)] {
            let config = read(&[("MPITRACE_HANG_TIMEOUT", text)]);
            assert_eq!((config.hang_timeout, config.warnings.len()), (None, warnings), "{text}");
        }
    }

    #[test]
    fn bad_value_gets_one_warning_and_the_default() {
        for text in ["lots", "4", "-4M", "4,5M", "9T", "2G"] {
            let config = read(&[("MPITRACE_BUFFER", text)]);
            assert_eq!((config.ring, config.warnings.len()), (read(&[]).ring, 1), "{text}");
            assert!(config.warnings[0].contains(text) && config.accepted.is_empty());
        }
    }

    #[test]
    fn retention_is_read_as_people_type_it() {
        for text in ["5min", "5 MIN\r", "300s", "5m"] {
            let five_minutes = Retention::Recent(trace_format::Nanos(300_000_000_000));
            assert_eq!(read(&[("MPITRACE_KEEP", text)]).retention, five_minutes, "{text}");
        }
        assert_eq!(read(&[("MPITRACE_MODE", "Summary")]).retention, Retention::Totals);
        for setting in [("MPITRACE_KEEP", "300"), ("MPITRACE_KEEP", "0s"), ("MPITRACE_MODE", "brief")] {
            let config = read(&[setting]);
            assert_eq!((config.retention, config.warnings.len()), (Retention::Everything, 1));
        }
    }

    #[test]
    fn unknown_name_gets_the_nearest_known_one() {
        assert!(read(&[("MPITRACE_BUFER", "1M")]).warnings[0].ends_with("did you mean MPITRACE_BUFFER?"));
        assert!(read(&[("mpitrace_dir", "x")]).warnings[0].ends_with("did you mean MPITRACE_DIR?"));
    }

    #[test]
    fn empty_value_is_unset_and_a_carriage_return_is_no_part_of_a_path() {
        assert_eq!(read(&[("MPITRACE_DIR", "")]).dir, PathBuf::from("traces"));
        assert_eq!(read(&[("MPITRACE_DIR", "my traces\r")]).dir, PathBuf::from("my traces"));
    }
}

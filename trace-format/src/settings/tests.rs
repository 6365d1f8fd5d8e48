//! Settings as users and sites write them.

use std::path::Path;

use super::*;
use crate::{Bytes, Nanos};

fn read(variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
    let mut given = Given::new(variables.iter().map(|(name, value)| (name.into(), value.into())), None);
    let settings = Settings::take(&mut given);
    given.warn_of_unknown_names();
    (settings, given.warnings)
}

fn read_at_site(file: &str, variables: &[(&str, &str)]) -> (Settings, Vec<String>) {
    let site = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&site, file).unwrap();
    read(&[variables, &[("MPITRACE_CONFIG", site.path().to_str().unwrap())]].concat())
}

#[test]
fn sizes_are_read_as_people_type_them() {
    for text in ["4M", "4MiB", "4mb", " 4 MB\r", "4096k", "4194304", "4.0m"] {
        let (settings, warnings) = read(&[("MPITRACE_BUFFER", text)]);
        assert_eq!((Some(settings.ring), warnings), (Geometry::new(4 << 20), vec![]), "{text}");
    }
}

#[test]
fn times_are_read_as_people_type_them() {
    for text in ["90s", "1.5min", "1min 30s", "90 S\r", "90000ms", "1.5 Minutes"] {
        let (settings, warnings) = read(&[("MPITRACE_HANG_TIMEOUT", text)]);
        assert_eq!((settings.hang_timeout, warnings), (Some(Duration::from_secs(90)), vec![]), "{text}");
    }
    for (text, count) in [("off", 0), ("0s", 0), ("90", 1), ("soon", 1)] {
        let (settings, warnings) = read(&[("MPITRACE_HANG_TIMEOUT", text)]);
        assert_eq!((settings.hang_timeout, warnings.len()), (None, count), "{text}");
    }
}

#[test]
fn bad_value_gets_one_warning_and_the_default() {
    for text in ["lots", "4", "-4M", "4,5M", "9T", "2G"] {
        let (settings, warnings) = read(&[("MPITRACE_BUFFER", text)]);
        assert_eq!((settings.ring, warnings.len()), (read(&[]).0.ring, 1), "{text}");
        assert!(warnings[0].contains(text));
    }
}

#[test]
fn what_to_keep_is_a_time_or_a_size() {
    for text in ["5min", "5 MIN\r", "300s", "5m", "4M 60S"] {
        assert_eq!(values::keep(text), Ok(Retention::Recent(Nanos(300_000_000_000))), "{text}");
    }
    for text in ["500MB", "500 mb\r", "0.5GB", "500000000 bytes"] {
        assert_eq!(values::keep(text), Ok(Retention::Newest(Bytes(500_000_000))), "{text}");
    }
    for (text, hint) in [("500M", "500MB for a size"), ("2G", "2GB"), ("300", "unit"), ("0B", "summary")] {
        assert!(values::keep(text).unwrap_err().contains(hint), "{text}");
    }
}

#[test]
fn the_mode_is_read_in_any_case() {
    assert_eq!(read(&[("MPITRACE_MODE", "Summary")]).0.retention, Retention::Totals);
    let is_off = |text| read(&[("MPITRACE_MODE", text)]).0.off;
    assert_eq!(["OFF\r", "none", "0", "trace", "brief"].map(is_off), [true, true, true, false, false]);
}

#[test]
fn unknown_name_gets_the_nearest_known_one() {
    assert!(read(&[("MPITRACE_BUFER", "1M")]).1[0].ends_with("did you mean MPITRACE_BUFFER?"));
    assert!(read(&[("mpitrace_dir", "x")]).1[0].ends_with("did you mean MPITRACE_DIR?"));
}

#[test]
fn a_folder_has_its_placeholders_filled_in() {
    let dir = |pattern: &str| {
        read(&[("MPITRACE_DIR", pattern), ("HOME", "/h/%u"), ("USER", "ann"), ("PBS_JOBID", "7.pbs")]).0.dir
    };
    let root_home = crate::model::user::home_of("root".as_ref()).unwrap();
    let cases = [
        ("", "traces"),
        ("my traces\r", "my traces"),
        ("~", "/h/%u"),
        ("~/t/%u-%j", "/h/%u/t/ann-7.pbs"),
        ("~root", root_home.to_str().unwrap()),
        ("a/~/50%/%%j", "a/~/50%/%j"),
    ];
    for (pattern, expected) in cases {
        assert_eq!(dir(pattern), Path::new(expected));
    }
    assert_eq!(dir(literal("/a/%j%%".as_ref()).to_str().unwrap()), Path::new("/a/%j%%"));
    assert_eq!(read(&[("MPITRACE_DIR", "%j")]).0.dir, Path::new("no-job"));
}

#[test]
fn the_sites_file_is_read_as_people_write_it() {
    let file = "\u{feff}# all jobs\r\n\r\nexport MPITRACE_DIR = \"/s/%u/a #1\" # here\r\nmpitrace_mode=summary # small\r\n";
    let (settings, warnings) = read_at_site(file, &[("USER", "ann")]);
    assert_eq!(
        (settings.dir, settings.retention, warnings),
        ("/s/ann/a #1".into(), Retention::Totals, vec![])
    );
    assert_eq!(settings.private_dir, Some("/s/ann".into()));
}

#[test]
fn a_sites_folder_without_the_user_is_private_to_the_job() {
    let private = |variables| read_at_site("MPITRACE_DIR=/s/%j/traces", variables).0.private_dir;
    assert_eq!([private(&[("SLURM_JOB_ID", "17")]), private(&[])], [Some("/s/17".into()), None]);
}

#[test]
fn a_bad_line_is_named_and_spares_the_others() {
    let (settings, warnings) = read_at_site("summary\nDIR=x\nMPITRACE_DIR=$SCRATCH\nMPITRACE_QUIET=1", &[]);
    assert!(settings.quiet && settings.dir == Path::new("traces"));
    assert!(warnings.len() == 3 && warnings[2].contains("line 3"), "{warnings:?}");
    assert!(read(&[("MPITRACE_CONFIG", "/no/such/file")]).1[0].contains("/no/such/file"));
}

#[test]
fn the_environment_wins_over_the_site() {
    let site = "MPITRACE_MODE=summary\nMPITRACE_DIR=/s/%u";
    let retention = |variable| read_at_site(site, &[variable]).0.retention;
    assert_eq!(retention(("MPITRACE_MODE", "trace")), Retention::Everything);
    assert_eq!(retention(("MPITRACE_MODE", "")), Retention::Everything);
    assert_eq!(retention(("MPITRACE_KEEP", "1MB")), Retention::Newest(Bytes(1_000_000)));
    assert_eq!(read_at_site(site, &[("MPITRACE_DIR", "/mine/%u")]).0.private_dir, None);
}

//! The manual has no dead link or stray page, and agrees with `--help`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use c_tests::{Job, on_open_mpi, source};

/// The text of the README and of each page under `docs/`.
fn pages() -> BTreeMap<PathBuf, String> {
    let docs = fs::read_dir(source("../docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([readme()]);
    paths.map(|path| (path.canonicalize().unwrap(), fs::read_to_string(path).unwrap())).collect()
}

fn readme() -> PathBuf {
    source("../README.md").canonicalize().unwrap()
}

/// The file and the anchor, which may be empty, of each link within the project.
fn links<'a>(page: &Path, text: &'a str) -> Vec<(PathBuf, &'a str)> {
    let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    let resolve = |target: &'a str| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        let path = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        (path.canonicalize().unwrap_or_else(|_| panic!("{}: no {target}", page.display())), anchor)
    };
    targets.filter(|target| !target.contains("://")).map(resolve).collect()
}

/// The anchors that GitHub gives the headings.
fn anchors(text: &str) -> BTreeSet<String> {
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let titles = headings.map(|line| line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-"));
    titles.map(|title| title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")).collect()
}

fn options(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| word.len() > 2 && word.starts_with("--")).collect()
}

/// The help of each command.
fn helps(job: &Job) -> BTreeMap<String, String> {
    let overview = job.tool(&["--help"]).succeeded().stdout;
    let rows = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = rows.map_while(|row| row.split_whitespace().next()).filter(|name| *name != "help");
    names.map(|name| (name.into(), job.tool(&[name, "--help"]).succeeded().stdout)).collect()
}

#[test]
fn every_link_leads_to_a_file_or_a_heading() {
    let pages = pages();
    for (page, text) in &pages {
        for (file, anchor) in links(page, text) {
            let exists = anchor.is_empty() || anchors(&pages[&file]).contains(anchor);
            assert!(exists, "{}: no #{anchor} in {}", page.display(), file.display());
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let pages = pages();
    let listed: BTreeSet<_> = links(&readme(), &pages[&readme()]).into_iter().map(|link| link.0).collect();
    for page in pages.keys().filter(|page| **page != readme()) {
        assert!(listed.contains(page), "{}", page.display());
    }
}

#[test]
fn every_option_is_in_the_manual() {
    let manual: String = pages().into_values().collect();
    on_open_mpi(|job| {
        for (command, help) in helps(job) {
            let own = help.split("Examples:").next().unwrap();
            let missing = &options(own) - &options(&manual);
            assert!(missing.is_empty(), "{command} {missing:?}");
        }
    });
}

#[test]
fn every_example_has_options_that_its_command_takes() {
    let manual: String = pages().into_values().collect();
    on_open_mpi(|job| {
        let helps = helps(job);
        for rest in manual.split("trace-tools ").skip(1) {
            // After `--` come another program's options.
            let example = rest.split(['\n', '`', '|', '#']).next().unwrap().split(" -- ").next().unwrap();
            let Some(help) = example.split(' ').next().and_then(|command| helps.get(command)) else {
                continue;
            };
            assert!(options(example).is_subset(&options(help)), "trace-tools {example}");
        }
    });
}

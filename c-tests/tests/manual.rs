//! The manual has no dead link or stray page, agrees with `--help`, and shows what the commands print.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use c_tests::{Job, on_open_mpi, source, tool};

/// The text of the README and of each page under `docs/`.
fn pages() -> BTreeMap<PathBuf, String> {
    let docs = ["../docs", "../docs/dev"].into_iter().flat_map(files_in);
    let paths = docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([readme()]);
    paths.map(|path| (path.canonicalize().unwrap(), fs::read_to_string(path).unwrap())).collect()
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(source(folder)).unwrap().map(|entry| entry.unwrap().path())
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
        (path.canonicalize().unwrap_or(path), anchor)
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
    let mut pages = pages();
    let changelog = source("../CHANGELOG.md").canonicalize().unwrap();
    pages.insert(changelog.clone(), fs::read_to_string(changelog).unwrap());
    let mut dead = Vec::new();
    for (page, text) in &pages {
        for (file, anchor) in links(page, text) {
            let has_anchor = pages.get(&file).is_some_and(|text| anchors(text).contains(anchor));
            if !(has_anchor || anchor.is_empty() && file.exists()) {
                dead.push(format!("{} links to {}#{anchor}", page.display(), file.display()));
            }
        }
    }
    assert!(dead.is_empty(), "{dead:#?}");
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

/// A command of a `console` block, with what the manual shows of its outcome.
struct Example<'a> {
    command: &'a str,
    shown: String,
    status: i32,
}

fn examples(page: &str) -> Vec<Example<'_>> {
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut lines = blocks.flat_map(str::lines);
    let mut examples = Vec::new();
    while let Some(line) = lines.next() {
        match (line.strip_prefix("$ "), examples.last_mut()) {
            (Some("echo $?"), Some(Example { status, .. })) => {
                *status = lines.next().unwrap().parse().unwrap();
            }
            (Some(command), _) => examples.push(Example { command, shown: String::new(), status: 0 }),
            (None, Some(Example { shown, .. })) => {
                *shown += if line.is_empty() { GAP } else { line };
                shown.push('\n');
            }
            (None, None) => panic!("output without a command: {line}"),
        }
    }
    examples
}

/// In an example this stands for any text, and so does an empty line.
const GAP: &str = "...";
/// How the line of `scale` begins whose very terms follow the measured times.
const FORMULA: &str = "Time on p ranks:";
/// The words that make the number before them a measurement.
const UNITS: [&str; 8] = ["ns", "us", "ms", "s", "B", "kB", "MB", "more"];

fn stable_part(line: &str) -> &str {
    match line.split_once(". ") {
        // On a busy machine, other advice comes first.
        Some((place, advice)) if place.parse::<u8>().is_ok() => advice,
        _ if line.starts_with(FORMULA) => FORMULA,
        _ => line,
    }
}

/// The words of an output with one space between them, and `~` for each that can differ between runs.
fn stable_text(output: &str, user: &str) -> String {
    let lines = output.lines().map(stable_part);
    let is_punctuation = |c: char| "()<+-.,:;".contains(c);
    let mut words = lines.flat_map(str::split_whitespace).peekable();
    let mut stable = Vec::new();
    while let Some(word) = words.next() {
        let bare = word.trim_matches(is_punctuation);
        let is_number = bare.starts_with(|c: char| c.is_ascii_digit());
        let is_unit = |next: &&str| UNITS.contains(&next.trim_matches(is_punctuation));
        let has_unit = is_number && words.next_if(is_unit).is_some();
        let is_fraction = is_number && bare.contains(['.', '%']);
        // The examples were made as root.
        let is_user = word == user || word == "root";
        stable.push(if has_unit || is_fraction || is_user { "~" } else { word });
    }
    stable.join(" ")
}

/// The first piece of what the manual shows that is not printed in its turn.
fn first_missing<'a>(shown: &'a str, mut printed: &str) -> Option<&'a str> {
    for piece in shown.split(GAP).map(str::trim) {
        match printed.split_once(piece) {
            Some((_, rest)) => printed = rest,
            None => return Some(piece),
        }
    }
    None
}

#[test]
fn an_example_may_differ_in_its_measurements_only() {
    let printed =
        stable_text("lmp, 2 ranks, 980 ms.\nMPI_Send  2,104  <0.1%  a.c:7\n9 more: --top all", "me");
    let fits = |shown| first_missing(&stable_text(shown, "me"), &printed).is_none();
    assert!(fits("lmp, 2 ranks, 2.14 s. MPI_Send 2,104 50% a.c:7\n12 more: --top all"));
    assert!(fits("lmp,\n...\na.c:7"));
    for wrong in ["lmp, 3 ranks", "MPI_Send 2,105", "a.c:8", "MPI_Recv", "lmp, MPI_Send", "a.c:7 ... lmp"] {
        assert!(!fits(wrong), "{wrong}");
    }
}

/// Runs a page's examples in turn, and describes those that do not do as it says.
fn wrong_examples(job: &mut Job, examples: &[Example<'_>]) -> Vec<String> {
    for file in files_in("../docs/examples") {
        fs::copy(&file, job.path(file.file_name().unwrap())).unwrap();
    }
    let path = format!("{}:{}", tool().parent().unwrap().display(), env::var("PATH").unwrap());
    job.traced(false).env("PATH", path).env("COLUMNS", "").time_limit(Duration::from_secs(60));
    let user = job.launch(&["id", "-un"]).stdout;

    let mut wrong = Vec::new();
    for Example { command, shown, status } in examples {
        let outcome = job.launch(&["sh", "-ec", &format!("exec 2>&1; {command}")]);
        let shown = stable_text(shown, user.trim());
        let printed = stable_text(&outcome.stdout, user.trim());
        if outcome.status != *status {
            wrong.push(format!("$ {command}\n{}ends with status {}", outcome.stdout, outcome.status));
        } else if let Some(piece) = first_missing(&shown, &printed) {
            wrong.push(format!("$ {command}\n{}lacks: {piece}", outcome.stdout));
        }
    }
    wrong
}

/// The pages take turns, since jobs that fight for the cores get other answers.
#[test]
fn every_example_prints_what_the_manual_shows() {
    let mut wrong = Vec::new();
    let mut count = 0;
    for text in pages().values() {
        let examples = examples(text);
        count += examples.len();
        if !examples.is_empty() {
            on_open_mpi(|job| wrong.extend(wrong_examples(job, &examples)));
        }
    }
    assert!(count > 0, "the manual has no `console` block");
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

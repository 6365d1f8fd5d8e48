//! Lists of host names, as people and batch systems write them.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::planning::read_text;

const MAX_HOSTS: usize = 1 << 20;

/// Reads `a,b`, Slurm's `node[01-04,07]`, or a file with a host on each line. Each name counts once.
pub fn parse_hosts(text: &str) -> Result<Vec<String>> {
    let listed = if Path::new(text).exists() && !Path::new(text).is_dir() {
        read_text(Path::new(text), 64).with_context(|| format!("cannot read {text}"))?
    } else {
        ensure!(!text.contains('/'), "there is no file {text}");
        text.to_owned()
    };
    let mut names = Vec::new();
    for line in listed.split(['\n', '\r']) {
        let mut bracketed = false;
        let separator = |c: char| {
            bracketed = c == '[' || bracketed && c != ']';
            !bracketed && (c == ',' || c == ';' || c.is_whitespace())
        };
        let words: Vec<&str> = line.split('#').next().unwrap_or_default().split(separator).collect();
        // Launchers' host files add `slots=4` or `:4`; the topology says how many ranks fit.
        for word in words.into_iter().filter(|word| !word.is_empty() && !word.contains('=')) {
            expand(word.split(':').next().unwrap_or_default(), &mut names)?;
        }
    }
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.to_lowercase()));
    ensure!(!names.is_empty(), "{text:?} names no host");
    Ok(names)
}

fn expand(word: &str, names: &mut Vec<String>) -> Result<()> {
    let Some((before, (ranges, after))) =
        word.split_once('[').and_then(|(before, rest)| Some((before, rest.split_once(']')?)))
    else {
        let legal = word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        ensure!(legal, "{word:?} is not a host name. Write names such as a,b or node[01-04]");
        ensure!(names.len() < MAX_HOSTS, "there are more than {MAX_HOSTS} hosts");
        names.push(word.to_owned());
        return Ok(());
    };
    ensure!(word.len() < 1 << 20 && word.matches('[').count() <= 8, "{before}[...] has too many ranges");
    for range in ranges.split(',').map(str::trim) {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        match (low.parse::<u64>(), high.parse::<u64>()) {
            (Ok(first), Ok(last)) if first <= last => (first..=last).try_for_each(|number| {
                expand(&format!("{before}{number:0w$}{after}", w = low.len().min(20)), names)
            })?,
            _ => bail!("{range:?} in {word:?} is not a rising range such as 01-04"),
        }
    }
    Ok(())
}

//! Lists of host names, as people and batch systems write them.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use trace_base::text::read_text;

const MAX_HOSTS: usize = 1 << 20;

/// What people call their host files, and none of their hosts.
const FILE_NAMES: &[&str] =
    &["hosts", "hostfile", "hostlist", "machines", "machinefile", "nodes", "nodefile"];
const FILE_EXTENSIONS: &[&str] = &["txt", "lst", "list", "dat", "csv", "conf", "cfg"];

/// Reads `a,b`, Slurm's `node[01-04,07]`, or a file with a host on each line. Each name counts once.
pub fn parse_hosts(text: &str) -> Result<Vec<String>> {
    let path = Path::new(text);
    let listed = if path.exists() && !path.is_dir() {
        read_text(path, 64).with_context(|| format!("cannot read {text}"))?
    } else {
        ensure!(!text.contains('/'), "there is no file {text}");
        ensure!(!is_count(text.trim()), "{text} is no host name. For a number of nodes, use --nodes {text}");
        refuse_mistyped_file(text.trim())?;
        text.to_owned()
    };
    let mut names = Vec::new();
    for line in listed.split(['\n', '\r']) {
        hosts_on(line).iter().try_for_each(|word| expand(word, &mut names))?;
    }
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.to_lowercase()));
    ensure!(!names.is_empty(), "{text:?} names no host");
    Ok(names)
}

fn is_count(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// One word alone could be a host as well as a file, so this goes by what it looks like.
fn refuse_mistyped_file(word: &str) -> Result<()> {
    if word.is_empty() || word.contains([',', ';', '[', ':']) || word.contains(char::is_whitespace) {
        return Ok(());
    }
    let remedy = format!("If it is the name of one host, end it with a comma: {word},");
    let files = std::fs::read_dir(".").into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
    let mut names = files.filter_map(|entry| entry.file_name().into_string().ok());
    let lower = word.to_lowercase();
    if let Some(file) =
        names.find(|name| word.len() > 3 && strsim::damerau_levenshtein(&name.to_lowercase(), &lower) <= 1)
    {
        bail!("there is no file {word}. Did you mean {file}? {remedy}");
    }
    let has_extension = lower.rsplit_once('.').is_some_and(|(_, end)| FILE_EXTENSIONS.contains(&end));
    let is_usual_name = lower.split(['.', '_', '-']).any(|part| FILE_NAMES.contains(&part));
    ensure!(!has_extension && !is_usual_name, "there is no file {word}. {remedy}");
    Ok(())
}

/// The names on one line. Launchers add `slots=4`, `slots = 4`, `:4` or `4`, and Grid Engine a queue and
/// more after the count. The topology says how many ranks fit.
fn hosts_on(line: &str) -> Vec<String> {
    let line = line.split('#').next().unwrap_or_default();
    let tightened = |line: &str, sign| line.split(sign).map(str::trim).collect::<Vec<_>>().join(sign);
    let line = tightened(&tightened(line, "="), ":");
    let (mut bracketed, mut in_value) = (false, false);
    let separator = |c: char| {
        bracketed = c == '[' || bracketed && c != ']';
        // Hydra's `binding=user:0,1+2` has commas of its own.
        in_value = c == '=' || in_value && c != ';' && !c.is_whitespace();
        !bracketed && (c == ',' && !in_value || c == ';' || c.is_whitespace())
    };
    let mut words: Vec<&str> = line.split(separator).filter(|word| !word.is_empty()).collect();
    if matches!(words[..], [_, count, queue, ..] if is_count(count) && queue.contains('@')) {
        words.truncate(1);
    }
    let names = words.iter().map(|word| word.split(':').next().unwrap_or_default());
    names.filter(|name| !name.contains('=') && !is_count(name)).map(String::from).collect()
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

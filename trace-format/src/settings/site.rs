//! A site's file of defaults: `NAME=value` lines, as a shell would take them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::PREFIX;

/// Every rank reads the file, so a large one that was named by mistake is not read to its end.
const MOST_BYTES: u64 = 64 << 10;

/// The file of the installation to which `binary`, the library or the tool, belongs.
pub fn installed_file(binary: &Path) -> Option<PathBuf> {
    Some(binary.canonicalize().ok()?.parent()?.parent()?.join("etc/mpitrace.conf"))
}

/// The file's settings by name. Of two lines for one name, the later counts.
pub(super) fn read(file: &Path, warnings: &mut Vec<String>) -> io::Result<BTreeMap<String, String>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MOST_BYTES || bytes.contains(&0) {
        return Err(io::Error::other("it is not a short file of plain text"));
    }
    let text = String::from_utf8_lossy(&bytes);
    let mut settings = BTreeMap::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        match setting(line) {
            Ok((name, value)) => drop(settings.insert(name, value.into())),
            Err(why) => warnings.push(format!("{}, line {number}: {why}", file.display())),
        }
    }
    Ok(settings)
}

fn setting(line: &str) -> Result<(String, &str), &'static str> {
    let line = line.strip_prefix("export ").unwrap_or(line);
    let (name, value) = line.split_once('=').ok_or("expected NAME=value")?;
    let name = name.trim().to_uppercase();
    if !name.starts_with(PREFIX) {
        return Err("the name of a setting begins with MPITRACE_");
    }
    let value = bare(value).ok_or("a quote is not closed")?;
    if value.contains('$') {
        return Err("variables are not expanded here. A folder may have ~, %u and %j");
    }
    Ok((name, value))
}

/// A value without its quotes, or without the comment that follows it.
fn bare(value: &str) -> Option<&str> {
    match value.trim_start().split_at_checked(1) {
        Some((quote @ ("\"" | "'"), rest)) => Some(rest.split_once(quote)?.0),
        _ => {
            let comment = [" #", "\t#"].iter().filter_map(|start| value.find(start)).min();
            Some(value[..comment.unwrap_or(value.len())].trim())
        }
    }
}

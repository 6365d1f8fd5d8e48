//! Reads the small files of text in which the kernel shows its figures.

use std::path::Path;

/// A file's text. The name of a program in it may be any bytes.
pub fn text_of(file: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())
}

/// The number with which a file begins.
pub fn number_in(file: &Path) -> Option<u64> {
    text_of(file)?.split_whitespace().next()?.parse().ok()
}

/// The number in the row of a table that begins with `name`.
pub fn row(table: &str, name: &str) -> Option<u64> {
    let mut rows = table.lines().map(str::split_whitespace);
    rows.find_map(|mut words| words.next().filter(|&first| first == name).and(words.next()))?.parse().ok()
}

//! Text from a trace, made fit for a terminal.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `text` with its control characters spelt out, so that it cannot steer a terminal or reorder a line.
pub fn safe(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let spelt = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spelt).collect::<String>().into()
}

/// A path as one word of a command that the user may paste.
pub fn shell_word(path: &std::path::Path) -> String {
    let text = path.to_string_lossy();
    if text.starts_with('-') { quoted(&format!("./{text}")) } else { quoted(&text) }
}

/// Any text as one such word.
pub fn quoted(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "_-./+,:@".contains(c)) {
        true => text.into(),
        false => format!("'{}'", safe(text).replace('\'', r"'\''")),
    }
}

/// The columns that `text` takes.
pub fn width(text: &str) -> usize {
    text.width()
}

/// `text` in at most `columns`. It loses its start, since names and paths end in what tells them apart.
pub fn shorten(text: &str, columns: usize) -> Cow<'_, str> {
    if width(text) <= columns {
        return text.into();
    }
    let mut used = 2;
    let fitting = text.char_indices().rev().take_while(|(_, c)| {
        used += c.width().unwrap_or(0);
        used <= columns
    });
    format!("{}{}", &".."[..columns.min(2)], fitting.last().map_or("", |(at, _)| &text[at..])).into()
}

/// Breaks `text` at spaces into lines of at most `columns`, each indented like the first.
pub(super) fn wrap(text: &str, columns: usize) -> Vec<String> {
    let words = text.trim_start_matches(' ');
    let indent = &text[..text.len() - words.len()];
    let mut lines = Vec::new();
    let mut line = indent.to_owned();
    let mut used = indent.len();
    for word in words.split_inclusive(' ') {
        if used > indent.len() && used + width(word.trim_end()) > columns {
            lines.push(std::mem::replace(&mut line, indent.into()).trim_end().to_owned());
            used = indent.len();
        }
        line.push_str(word);
        used += width(word);
    }
    lines.push(line.trim_end().into());
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_steer_the_terminal() {
        assert_eq!(safe("a\x1b[2J\n\u{202e}é追"), "a\\u{1b}[2J\\n\\u{202e}é追");
    }

    #[test]
    fn widths_count_columns() {
        assert_eq!(
            [shorten("solver.c:42", 8), shorten("追踪追踪", 7), shorten("abc", 1)],
            ["..r.c:42", "..追踪", "."]
        );
        assert_eq!(wrap("  one two three", 9), ["  one two", "  three"]);
    }
}

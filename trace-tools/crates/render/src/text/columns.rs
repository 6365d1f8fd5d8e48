//! Fits text into the columns of a terminal.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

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
    fn widths_count_columns() {
        assert_eq!(
            [shorten("solver.c:42", 8), shorten("追踪追踪", 7), shorten("abc", 1)],
            ["..r.c:42", "..追踪", "."]
        );
        assert_eq!(wrap("  one two three", 9), ["  one two", "  three"]);
    }
}

//! A source file as bytes and as tokens before preprocessing, for deciding where it can be cut.

use std::ops::Range;
use std::path::PathBuf;

pub struct Source {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// Words, literals, single punctuation characters and whole directives, without comments.
    pub tokens: Vec<Range<usize>>,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(path: PathBuf, mut bytes: Vec<u8>) -> Self {
        // To a compiler, a carriage return on its own ends a line too.
        for at in 0..bytes.len() {
            if bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n') {
                bytes[at] = b'\n';
            }
        }
        let breaks = bytes.iter().enumerate().filter(|&(_, &byte)| byte == b'\n').map(|(at, _)| at + 1);
        Self {
            path,
            tokens: tokenise(&bytes),
            line_starts: std::iter::once(0).chain(breaks).collect(),
            bytes,
        }
    }

    /// Forgets the tokens in these ranges, which are in order, but for the directives that make up an `#if`.
    pub fn leave_out(&mut self, ranges: &[Range<usize>]) {
        self.tokens.retain(|token| {
            let range = ranges.get(ranges.partition_point(|range| range.end <= token.start));
            let directive = self.bytes[token.clone()].strip_prefix(b"#").and_then(|rest| words(rest).next());
            directive.is_some_and(|name| ["if", "el", "endif"].iter().any(|start| name.starts_with(start)))
                || range.is_none_or(|range| token.start < range.start)
        });
    }

    /// Where the text starts, after any byte order mark.
    pub fn start(&self) -> usize {
        start_of(&self.bytes)
    }

    pub fn line_of(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    pub fn line(&self, line: u32) -> String {
        let start = self.line_starts.get(line as usize - 1).copied().unwrap_or(self.bytes.len());
        let end = self.line_starts.get(line as usize).copied().unwrap_or(self.bytes.len());
        String::from_utf8_lossy(&self.bytes[start..end]).trim().to_owned()
    }

    /// The index of the first token that starts at or after `offset`.
    pub fn token_from(&self, offset: usize) -> usize {
        self.tokens.partition_point(|token| token.start < offset)
    }

    pub fn tokens_in(&self, range: &Range<usize>) -> Range<usize> {
        self.token_from(range.start)..self.token_from(range.end)
    }

    /// Empty past the end.
    pub fn token(&self, index: usize) -> &[u8] {
        self.tokens.get(index).map_or(&[], |range| &self.bytes[range.clone()])
    }

    /// Some code on one line, without its comments. None if it holds a directive.
    pub fn code(&self, range: &Range<usize>) -> Option<String> {
        let mut text = String::new();
        for index in self.tokens_in(range) {
            (!self.is_directive(index)).then_some(())?;
            if !text.is_empty() && !self.between(index - 1, index).is_empty() {
                text.push(' ');
            }
            text += std::str::from_utf8(self.token(index)).ok()?;
        }
        Some(text)
    }

    pub fn is_directive(&self, index: usize) -> bool {
        self.token(index).starts_with(b"#")
    }

    /// The words of a directive, starting with its name; none for any other token.
    pub fn directive_words(&self, index: usize) -> Vec<&str> {
        words(self.token(index).strip_prefix(b"#").unwrap_or_default()).collect()
    }

    /// The words of a pragma, without the variables that it merely declares private or shared.
    pub fn pragma_operands(&self, index: usize) -> Vec<&str> {
        let clauses = self.token(index).split(|&byte| byte == b')').map(|clause| {
            let name = clause.split(|&byte| byte == b'(').next().unwrap_or(clause);
            if matches!(words(name).last(), Some("private" | "shared")) { name } else { clause }
        });
        clauses.flat_map(words).collect()
    }

    /// Whether a directive is a pragma that belongs to the statement after it.
    pub fn is_statement_pragma(&self, index: usize) -> bool {
        match self.directive_words(index)[..] {
            ["pragma", "omp" | "acc", ..] => !self.is_standalone_pragma(index),
            ["pragma", "GCC", "unroll" | "ivdep" | "novector", ..] | ["pragma", "clang", "loop", ..] => true,
            ["pragma", "unroll" | "nounroll" | "ivdep" | "vector" | "novector" | "simd", ..] => true,
            _ => false,
        }
    }

    /// Whether a directive is an OpenMP or OpenACC pragma that is a statement in itself.
    pub fn is_standalone_pragma(&self, index: usize) -> bool {
        matches!(
            self.directive_words(index)[..],
            [
                "pragma",
                "omp",
                "barrier" | "flush" | "taskwait" | "taskyield" | "cancel" | "threadprivate",
                ..
            ] | ["pragma", "omp", "target", "update" | "enter" | "exit", ..]
                | ["pragma", "acc", "update" | "wait" | "enter" | "exit", ..]
        )
    }

    /// For the `(` at `open`: its own index, those of the separators directly inside, and that of its `)`.
    pub fn parenthesis(&self, open: usize, separator: &[u8]) -> Option<Vec<usize>> {
        let mut marks = vec![open];
        let mut depth = 0;
        (self.token(open) == b"(").then_some(())?;
        for index in open..self.tokens.len() {
            match self.token(index) {
                b"(" => depth += 1,
                b")" if depth == 1 => {
                    marks.push(index);
                    return Some(marks);
                }
                b")" => depth -= 1,
                token if token == separator && depth == 1 => marks.push(index),
                _ => {}
            }
        }
        None
    }

    /// The text between two tokens.
    pub fn between(&self, first: usize, second: usize) -> Range<usize> {
        self.tokens[first].end..self.tokens[second].start
    }

    /// Where the use of a macro that starts at `offset` ends. One macro may expand to the name of another.
    pub fn end_of_macro(&self, offset: usize) -> usize {
        let mut last = self.token_from(offset);
        while let Some(&close) = self.parenthesis(last + 1, b",").as_ref().and_then(|marks| marks.last()) {
            last = close;
        }
        self.tokens.get(last).map_or(offset, |token| token.end)
    }
}

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

fn words(text: &[u8]) -> impl Iterator<Item = &str> {
    let words = text.split(|&byte| !is_word(byte)).filter(|word| !word.is_empty());
    words.filter_map(|word| std::str::from_utf8(word).ok())
}

fn start_of(bytes: &[u8]) -> usize {
    if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 }
}

fn tokenise(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut tokens = Vec::new();
    let mut directive = None;
    let mut at = start_of(bytes);
    while at < bytes.len() {
        let start = at;
        let rest = &bytes[at..];
        at += match rest {
            [b'\\', b'\n', ..] => 2,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'/', b'*', inside @ ..] => {
                inside.windows(2).position(|w| w == b"*/").map_or(rest.len(), |n| n + 4)
            }
            [b'/', b'/', ..] => length_until(rest, b'\n'),
            [quote @ (b'"' | b'\''), ..] => {
                let length = length_until(rest, *quote);
                length + usize::from(rest.get(length) == Some(quote))
            }
            [first, ..] if is_word(*first) => rest.iter().take_while(|&&byte| is_word(byte)).count(),
            _ => 1,
        };
        match rest {
            [b'\n', ..] => tokens.extend(directive.take().map(|first| first..start)),
            [b'#', ..] => directive = directive.or(Some(start)),
            [b'/', b'*' | b'/', ..] | [b'\\' | b' ' | b'\t' | b'\r' | 0x0b | 0x0c, ..] => {}
            _ if directive.is_none() => tokens.push(start..at),
            _ => {}
        }
    }
    tokens.extend(directive.map(|first| first..bytes.len()));
    tokens
}

/// The distance to the next `stop` or end of line that no backslash escapes.
fn length_until(text: &[u8], stop: u8) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != stop && text[at] != b'\n' {
        at += match text[at..] {
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', b'\\', ..] if stop == b'\n' => 1,
            [b'\\', _, ..] => 2,
            _ => 1,
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> Vec<String> {
        let source = Source::new(PathBuf::new(), text.into());
        (0..source.tokens.len())
            .map(|index| String::from_utf8_lossy(source.token(index)).into_owned())
            .collect()
    }

    #[test]
    fn comments_and_strings_hide_punctuation() {
        assert_eq!(tokens("a /* ; */ \"\\\";\" // b \\\n c\n';'"), ["a", "\"\\\";\"", "';'"]);
    }

    #[test]
    fn a_directive_is_one_token_across_continued_lines() {
        assert_eq!(tokens("# define A \\\r\n b /*\n*/ c\nd"), ["# define A \\\r\n b /*\n*/ c", "d"]);
    }

    #[test]
    fn a_stray_quote_ends_with_its_line() {
        assert_eq!(tokens("don't\nx"), ["don", "'t", "x"]);
    }
}

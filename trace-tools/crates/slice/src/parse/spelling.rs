//! What only the text of a file shows, because the preprocessor leaves no trace of it in the tree.

use crate::text::Source;

/// Whether `MPI_ANY_SOURCE` is stored, passed on or given another name, so that a variable may hold it.
pub fn passes_any_source(source: &Source) -> bool {
    (0..source.tokens.len()).any(|index| {
        source.directive_words(index).contains(&"MPI_ANY_SOURCE")
            || source.token(index) == b"MPI_ANY_SOURCE"
                && !enclosing_call(source, index)
                    .is_some_and(|name| name.starts_with(b"MPI_") || name == b"if")
    })
}

/// The word before the parenthesis that a token is directly in, unless the token is assigned there.
fn enclosing_call(source: &Source, index: usize) -> Option<&[u8]> {
    let before = |steps: usize| source.token(index.wrapping_sub(steps));
    if matches!(before(1), b"?" | b":") || before(1) == b"=" && !matches!(before(2), b"=" | b"!") {
        return None;
    }
    let mut depth = 0;
    for earlier in (1..index).rev() {
        match source.token(earlier) {
            b"(" if depth == 0 => return Some(source.token(earlier - 1)),
            b"(" => depth -= 1,
            b")" => depth += 1,
            b";" | b"{" => break,
            _ => {}
        }
    }
    None
}

/// What would make the rest of a file mean something else once statements are blanked.
pub fn obstacles(source: &Source) -> Vec<String> {
    let describe = |index: usize| {
        let words = source.directive_words(index);
        let what = match (source.token(index), &words[..]) {
            (token, _) if token == b"__COUNTER__" || words.contains(&"__COUNTER__") => "__COUNTER__",
            (b"%", _) if source.token(index + 1) == b":" => "a directive that is spelt with %:",
            (_, ["pragma", "weak" | "redefine_extname", _, _]) => "a second name for a function or variable",
            _ => return None,
        };
        let line = source.line_of(source.tokens[index].start);
        Some(format!("{}:{line}: {what} cannot be followed", source.path.display()))
    };
    (0..source.tokens.len()).filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wildcard_is_passed_on_unless_it_is_only_tested_or_given_to_mpi() {
        let passes = |text: &str| passes_any_source(&Source::new("x.c".into(), text.into()));
        assert!(!passes("MPI_Recv(&x, f(1), t, MPI_ANY_SOURCE, 0); if (from == MPI_ANY_SOURCE) g();"));
        assert!(passes("int from[] = {MPI_ANY_SOURCE};") && passes("take(&x, MPI_ANY_SOURCE);"));
        assert!(passes("#define ANY MPI_ANY_SOURCE\n") && passes("MPI_Probe(a ? b : MPI_ANY_SOURCE, 0);"));
    }
}

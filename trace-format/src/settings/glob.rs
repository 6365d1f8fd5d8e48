//! The one matcher of names, for the library's settings and the tool's options.

use glob::{Pattern, PatternError};

/// A pattern for names. `*` stands for any text and `?` for any character, slashes included.
#[derive(Clone, Debug)]
pub struct Glob {
    alternatives: Vec<Pattern>,
    case: Case,
}

/// Whether capital letters differ from small ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    /// They do.
    Exact,
    /// They do not.
    Any,
}

impl Case {
    fn fold(self, text: &str) -> String {
        if self == Self::Any { text.to_lowercase() } else { text.into() }
    }
}

impl Glob {
    /// As in a shell, it may also have `[a-c]`, `{one,other}`, and `\` before a character that stands for itself.
    pub fn new(text: &str, case: Case) -> Result<Self, PatternError> {
        let texts = without_braces(&case.fold(text));
        let alternatives = texts.iter().map(|text| pattern(text)).collect::<Result<_, _>>()?;
        Ok(Self { alternatives, case })
    }

    /// Only `*` and `?` are special, so that any text is valid and a region's name keeps its brackets.
    pub fn plain(text: &str, case: Case) -> Self {
        let escaped = case.fold(text).replace('\\', r"\\").replace('[', r"\[");
        Self { alternatives: vec![pattern(&escaped).expect("no bracket is left to close")], case }
    }

    /// Whether it stands for the whole of `name`.
    pub fn matches(&self, name: &str) -> bool {
        let name = self.case.fold(name);
        self.alternatives.iter().any(|pattern| pattern.matches(&name))
    }
}

/// `a{b,c}` is `ab` and `ac`. Braces without a comma stand for themselves, as in `{{closure}}`.
fn without_braces(text: &str) -> Vec<String> {
    let first_group = text.match_indices('}').find_map(|(close, _)| {
        let (before, choices) = text[..close].rsplit_once('{')?;
        choices.contains(',').then_some((before, choices, &text[close + 1..]))
    });
    let Some((before, choices, after)) = first_group else { return vec![text.into()] };
    choices.split(',').flat_map(|choice| without_braces(&[before, choice, after].concat())).collect()
}

/// The `glob` crate has no backslash, and keeps `**` for folders.
fn pattern(text: &str) -> Result<Pattern, PatternError> {
    let (mut spelled, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => spelled += &Pattern::escape(&characters.next().unwrap_or('\\').to_string()),
            '*' if spelled.ends_with('*') => {}
            _ => spelled.push(character),
        }
    }
    Pattern::new(&spelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(text: &str, name: &str) -> bool {
        Glob::new(text, Case::Exact).unwrap().matches(name)
    }

    #[test]
    fn a_glob_has_the_shells_forms() {
        let pairs = [
            ("*comm.f9?", "/src/comm.f90"),
            ("mp_**", "mp_sum"),
            ("world.[1-3]", "world.2"),
            ("MPI_{Send,{I,}recv}", "MPI_Irecv"),
            ("*::{{closure}}", "main::{{closure}}"),
            (r"step\[*", "step[7]"),
        ];
        assert_eq!(pairs.map(|(text, name)| matches(text, name)), [true; 6]);
        assert!(!matches("MPI_{Send,Recv}", "MPI_Sendrecv"));
        assert!(Glob::new("[a", Case::Exact).is_err());
    }

    #[test]
    fn a_plain_glob_keeps_its_brackets() {
        let glob = Glob::plain(r"{a,b}\step[**", Case::Exact);
        assert!(glob.matches(r"{a,b}\step[1]"));
        assert!(!Glob::plain("step[12]", Case::Exact).matches("step1"));
    }

    #[test]
    fn letter_case_counts_only_where_it_is_exact() {
        let matches = |case| Glob::plain("LÖS*", case).matches("lösen");
        assert_eq!([Case::Any, Case::Exact].map(matches), [true, false]);
    }
}

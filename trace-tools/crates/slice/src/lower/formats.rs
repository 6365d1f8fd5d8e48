//! The conversions that take `printf` and `scanf` beyond their models.

use super::Lowerer;
use super::library::Call;

/// The letter of each conversion in a format. `%ms` counts as `m`.
pub fn conversions(format: &str) -> impl Iterator<Item = char> {
    let mut rest = format.chars();
    std::iter::from_fn(move || {
        rest.find(|&c| c == '%')?;
        rest.find(|&c| !c.is_ascii_digit() && !"#-+ '.*$hlLqjzt".contains(c))
    })
}

impl Lowerer<'_> {
    /// With `%n`, `printf` writes; with `%m`, `scanf` allocates; with `%p`, a string carries a pointer.
    pub(super) fn has_odd_format(&self, call: &Call) -> bool {
        let (position, odd): (_, &[char]) = match call.name {
            "scanf" => (0, &['m', 'p']),
            "fscanf" | "sscanf" => (1, &['m', 'p']),
            "printf" | "vprintf" => (0, &['n']),
            "snprintf" | "vsnprintf" => (2, &['n']),
            name if name.ends_with("printf") => (1, &['n']),
            _ => return false,
        };
        let is_read_back = self.program.conversions.contains(&'p')
            && self.program.symbols.iter().any(|symbol| symbol.name == "sscanf");
        let is_odd = |letter: char| {
            odd.contains(&letter) || letter == 'p' && is_read_back && call.name.starts_with('s')
        };
        match call.argument(position).text() {
            Some(format) => conversions(format).any(is_odd),
            None => odd.iter().any(|letter| self.program.conversions.contains(letter)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_and_sizes_do_not_hide_a_conversion() {
        assert_eq!(conversions("100%%n %-8.3lf%hhn %10ms %").collect::<String>(), "%fnm");
    }
}

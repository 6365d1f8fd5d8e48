//! The `call` statements of a Fortran source file.

use std::ops::RangeInclusive;
use std::path::Path;

struct CallStatement {
    /// In lower case.
    callee: String,
    lines: RangeInclusive<u32>,
}

/// Where a file calls what.
#[derive(Default)]
pub struct Source {
    calls: Vec<CallStatement>,
    /// The lines at which a procedure's own statements end, ascending.
    ends: Vec<u32>,
}

/// The statements of a file in lower case and without comments, each with its lines.
fn statements(text: &str, is_fixed_form: bool) -> Vec<(String, RangeInclusive<u32>)> {
    let (mut statements, mut is_continued) = (Vec::<(String, RangeInclusive<u32>)>::new(), false);
    for (number, line) in (1..).zip(text.lines()) {
        let mut code = line.split('!').next().unwrap_or_default();
        if code.trim().is_empty()
            || line.starts_with('#')
            || is_fixed_form && line.starts_with(['c', 'C', '*'])
        {
            continue;
        }
        if is_fixed_form
            && let Some((margin, rest)) = code.split_at_checked(6).filter(|it| !it.0.contains('\t'))
        {
            (is_continued, code) = (!margin.ends_with([' ', '0']), rest);
        }
        let piece = code.trim().trim_matches('&').to_ascii_lowercase();
        match statements.last_mut().filter(|_| is_continued) {
            Some((statement, lines)) => {
                *statement += &format!(" {piece}");
                *lines = *lines.start()..=number;
            }
            None => statements.push((piece, number..=number)),
        }
        is_continued = code.trim_end().ends_with('&');
    }
    statements
}

impl Source {
    pub fn parse(path: &Path, text: &str) -> Self {
        let extension = path.extension().unwrap_or_default();
        let is_fixed_form = ["f", "for", "f77"].iter().any(|fixed| extension.eq_ignore_ascii_case(fixed));
        let (mut source, mut in_interface) = (Self::default(), false);
        for (statement, lines) in statements(text, is_fixed_form) {
            let outside_strings = Vec::from_iter(statement.split(['\'', '"']).step_by(2)).join(" ");
            let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '%' | '=');
            let words = Vec::from_iter(outside_strings.split(|c| !is_in_word(c)).filter(|it| !it.is_empty()));
            match words[..] {
                ["end", "interface", ..] | ["endinterface", ..] => in_interface = false,
                ["interface", ..] | ["abstract", "interface"] => in_interface = true,
                _ if in_interface => {}
                ["end" | "contains"]
                | ["end", "subroutine" | "function" | "program" | "procedure", ..]
                | ["endsubroutine" | "endfunction" | "endprogram", ..] => source.ends.push(*lines.end()),
                _ => source.calls.extend(words.windows(2).filter(|pair| pair[0] == "call").map(|pair| {
                    let callee = pair[1].rsplit('%').next().unwrap_or_default().into();
                    CallStatement { callee, lines: lines.clone() }
                })),
            }
        }
        source
    }

    /// The lines of each statement that calls `callee`, in the procedure that has `line`.
    pub fn calls_of(&self, callee: &str, line: u32) -> Vec<RangeInclusive<u32>> {
        let procedure = |line| self.ends.partition_point(|&end| end < line);
        let callee = callee.rsplit("::").next().unwrap_or(callee).to_ascii_lowercase();
        let own = self.calls.iter().filter(|call| procedure(*call.lines.start()) == procedure(line));
        // A generic name begins the names that it stands for, as `mpi_wait` does `mpi_wait_f08`.
        let fitting = own.filter(|call| {
            callee.strip_prefix(&call.callee).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
        });
        let longest = fitting.clone().map(|call| call.callee.len()).max();
        fitting.filter(|call| Some(call.callee.len()) == longest).map(|call| call.lines.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn free_form_has_continuations_comments_and_interfaces() {
        let text = "subroutine a\n interface\n subroutine b\n end subroutine\n end interface\n\
                    ! call MPI_Wait(r)\n if (x) CALL MPI_Wait(r, &\n s)\n print *, 'call mpi_wait'\n\
                    call mpi_waitall(r)\n end subroutine\n subroutine c\n call mpi_wait(r)\n end\n";
        let source = Source::parse(Path::new("a.F90"), text);
        assert_eq!(source.calls_of("mpi_wait_f08", 1), [7..=8]);
        assert_eq!(source.calls_of("mpi_wait", 12), [13..=13]);
    }

    #[test]
    fn fixed_form_has_its_marks_in_the_margin() {
        let text = "C     CALL HALO(X)\n   10 CALL HALO(X,\n     &  Y)\n      END\n";
        assert_eq!(Source::parse(Path::new("a.f"), text).calls_of("grid::halo", 4), [2..=3]);
    }
}

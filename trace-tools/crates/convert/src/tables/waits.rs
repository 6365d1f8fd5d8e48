//! A row for each wait that `waits` sums up.

use anyhow::Result;
use trace_analysis::waits::{self, Observer, Pattern, Wait};
use trace_load::exchange::Exchange;
use trace_load::{Filter, Run};

use super::batch::{Field, Kind};
use super::names::Names;
use super::rows::{Cell, Rows, row};

pub const FIELDS: &[Field] = &[
    ("rank", Kind::Integer),
    ("thread", Kind::Integer),
    ("pattern", Kind::Text),
    ("start_ns", Kind::Time),
    ("end_ns", Kind::Time),
    ("time_ns", Kind::Time),
    ("function", Kind::Text),
    ("caller", Kind::Text),
    ("file", Kind::Text),
    ("line", Kind::Integer),
    ("region", Kind::Text),
    ("partner_rank", Kind::Integer),
    ("partner_thread", Kind::Integer),
    ("partner_function", Kind::Text),
    ("cause_rank", Kind::Integer),
    ("cause_function", Kind::Text),
    ("cause_caller", Kind::Text),
    ("cause_file", Kind::Text),
    ("cause_line", Kind::Integer),
];

pub fn fill(run: &Run, filter: &Filter, rows: &mut Rows<'_>, exchange: &mut dyn Exchange) -> Result<()> {
    let patterns = Pattern::ALL.iter().map(|pattern| rows.text(pattern.name())).collect();
    waits::tell(run, filter, &mut Waits { rows, names: Names::new(run), patterns }, exchange)
}

struct Waits<'a, 'r> {
    rows: &'a mut Rows<'r>,
    names: Names<'a>,
    /// In the order of [`Pattern::ALL`].
    patterns: Vec<Cell>,
}

impl Observer for Waits<'_, '_> {
    fn wait(&mut self, wait: &Wait) {
        let ((partner_rank, partner_thread, late_call), (cause_rank, stretch)) = (wait.partner, wait.cause);
        let own = self.names.call(self.rows, wait.rank, wait.call);
        let partner = self.names.call(self.rows, partner_rank, late_call);
        let cause = self.names.call(self.rows, cause_rank, stretch.to);
        let (pattern, start, end) = (self.patterns[wait.pattern as usize], wait.span.start, wait.span.end);
        self.rows.push(row![
            wait.rank,
            wait.thread,
            pattern,
            start,
            end,
            wait.time,
            own.function,
            own.caller,
            own.file,
            own.line,
            own.region,
            partner_rank,
            partner_thread,
            partner.function,
            cause_rank,
            cause.function,
            cause.caller,
            cause.file,
            cause.line
        ]);
    }
}

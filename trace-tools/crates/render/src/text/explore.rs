//! What `explore` found.

use std::io;

use trace_base::text::shell_word;
use trace_base::units;
use trace_launch::explore::{Difference, FailureKind};

use super::{Csv, Render, Screen, check, or_empty};
use crate::words::explore::{Exploration, Failure};

fn difference(difference: &Difference) -> String {
    let Difference { call, from, good_from, .. } = difference;
    let position = call.position.as_ref().unwrap_or(&call.caller);
    let (from, good_from) = (or_empty(*from), or_empty(*good_from));
    format!(
        "  Rank {}'s {} at {position} matched rank {from}. In a good run it matches rank {good_from}.",
        call.rank, call.function
    )
}

fn failure(screen: &mut Screen<'_>, number: usize, Failure { facts: failure, findings, .. }: &Failure<'_>) {
    let what = match failure.kind {
        FailureKind::Exit => format!("exit status {}", or_empty(failure.status)),
        FailureKind::Deadlock => "deadlock".into(),
        FailureKind::Timeout => "it did not end, though no deadlock was certain".into(),
    };
    screen.blank();
    screen.painted("1;31", format!("Failure {number}: {what}"));
    for changed in &failure.differences {
        screen.line(difference(changed));
    }
    if failure.kind == FailureKind::Exit {
        for line in &failure.last_lines {
            screen.line(format!("  | {line}"));
        }
    }

    screen.raw(&format!("  Output: {}", shell_word(&failure.output)));
    screen.raw(&format!("  Match by match: trace-tools report {}", shell_word(&failure.traces)));
    screen.raw(&format!(
        "  Replay: MPITRACE_SCHEDULE={} trace-tools run -- ...",
        shell_word(&failure.schedule)
    ));
    check::findings(screen, findings);
}

impl Render for Exploration<'_> {
    fn table(&self, screen: &mut Screen<'_>) {
        let orders = units::plural(self.facts.interleavings, "order");
        let time = units::time(self.facts.time_ns);
        let failed = match self.failures.len() as u64 {
            0 => "None failed".into(),
            all if all == self.facts.interleavings && all > 1 => "All failed".into(),
            some => format!("{} failed", units::count(some)),
        };
        let reach = match self.facts.exhaustive {
            true => "The wildcards can match in no other way".into(),
            false => format!("The search is not exhaustive: {}", self.gaps.join("; ")),
        };
        screen.heading(format!("{orders} of messages in {time}. {failed}. {reach}."));
        let shown = screen.top(&self.failures, 3);
        for (number, shown) in (1..).zip(shown) {
            failure(screen, number, shown);
        }
        screen.blank();
        screen.more(self.failures.len() - shown.len());
        screen.line(format!("Not varied: {}.", self.not_varied.join("; ")));
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells(["kind", "status", "schedule", "traces", "output"])?;
        self.facts.failures.iter().try_for_each(|failure| {
            let schedule = failure.schedule.display();
            let traces = failure.traces.display();
            let output = failure.output.display();
            csv.row(&[&failure.kind.name(), &or_empty(failure.status), &schedule, &traces, &output])
        })
    }
}

//! The findings of `check`, and what the ranks are doing.

use std::io;

use trace_analysis::profile::CUT;
use trace_base::units;
use trace_check::{Call, Doing, Severity};
use trace_format::{Bytes, Cut};

use super::{Column, Csv, Render, Screen, Table, or_empty, stack_tree};
use crate::words::check::{self, Check, Finding, state};

fn place(call: &Call) -> String {
    call.position.as_ref().map_or(call.caller.clone(), |position| format!("{}  {position}", call.caller))
}

/// Of more callers than this, the innermost and the outermost are shown.
const SHOWN_CALLERS: usize = 4;

/// Beneath a wrapper's site, which is in this `column`: the lines that tell this use from the others.
fn caller_rows(table: &mut Table, column: usize, call: &Call) {
    let mut lines: Vec<String> = call.callers.iter().map(|caller| format!("from {caller}")).collect();
    if lines.len() > SHOWN_CALLERS {
        lines.splice(SHOWN_CALLERS - 2..lines.len() - 1, ["...".into()]);
    }
    let is_cut = call.path.path.cut.is_some_and(|cut| cut != Cut::Depth || !lines.is_empty());
    lines.extend(is_cut.then(|| format!("from {CUT}")));
    for line in &lines {
        table.row(std::iter::repeat_n("", column).chain([line.as_str()]));
    }
}

fn calls(screen: &mut Screen<'_>, finding: &Finding<'_>) {
    let columns = [Column::left(""), Column::left(""), Column::name(""), Column::name("")];
    let mut table = Table::new(columns);
    let near = finding.near_misses.iter().map(|call| (call, " (near miss)"));
    for (check::Call { facts: call, arguments }, remark) in
        finding.calls.iter().map(|call| (call, "")).chain(near)
    {
        table.row([
            format!("  rank {}{remark}", call.rank),
            call.function.into(),
            arguments.clone(),
            place(call),
        ]);
        caller_rows(&mut table, 3, call);
    }
    screen.table(&table);
    let calls = &finding.facts.calls;
    for (at, call) in calls.iter().enumerate() {
        let same = |other: &&Call| {
            (other.function, &other.position, &other.alike) == (call.function, &call.position, &call.alike)
        };
        if !calls[..at].iter().any(|other| same(&other))
            && call.alike.len() > calls.iter().filter(same).count() as u64
        {
            let position = call.position.as_deref().unwrap_or(&call.caller);
            screen.line(format!("  In all, {} at {position}: {}", call.function, call.alike.phrase()));
        }
    }
}

/// Writes findings, each with its calls and its remedy.
pub(super) fn findings(screen: &mut Screen<'_>, findings: &[Finding<'_>]) {
    let shown = screen.top(findings, 20);
    for finding in shown {
        let colour = match finding.severity {
            Severity::Error => "1;31",
            Severity::Warning => "1;33",
            Severity::Note => "1;36",
        };
        let times = if finding.facts.count > 1 {
            format!(", {} times", units::count(finding.facts.count))
        } else {
            String::new()
        };
        let who = if finding.facts.ranks.is_empty() {
            String::new()
        } else {
            format!(" on {}", finding.facts.ranks.phrase())
        };
        screen.blank();
        screen.painted(
            colour,
            format!("{}: {}{who}{times}", finding.severity.name(), finding.facts.kind.name()),
        );
        screen.line(format!("  {}", finding.message));
        calls(screen, finding);
        screen.line(format!("  Remedy: {}", finding.remedy));
    }
    screen.more(findings.len() - shown.len());
}

fn states(screen: &mut Screen<'_>, check: &Check<'_>) {
    let mut columns = vec![
        Column::left("Ranks"),
        Column::left("State"),
        Column::right("For"),
        Column::left("Call"),
        Column::name("Site"),
    ];
    columns.push(Column::name("Process").minor());
    if check.running {
        columns.extend(["CPU", "Calls/s", "Sent/s"].map(|title| Column::right(title).minor()));
    }
    columns.push(Column::name("Arguments").minor());
    let (shown, mut table) = (screen.top(&check.states, 15), Table::new(columns));
    for check::RankGroup { facts: group, call: worded } in shown {
        let (call, ended) = (group.call.as_ref(), group.state == Doing::Finished);
        let mut cells = vec![
            group.ranks.abridged(3),
            state(group.state).into(),
            if ended || group.for_ns.0 == 0 { String::new() } else { units::time(group.for_ns) },
            or_empty(
                call.map(|call| format!("{} {}", if group.inside { "in" } else { "after" }, call.function)),
            ),
            or_empty(call.map(|call| call.position.as_ref().unwrap_or(&call.caller))),
            format!("{}:{}{}", group.host, group.pid, if group.ranks.len() > 1 { ",..." } else { "" }),
        ];
        if check.running {
            cells.push(or_empty(group.cpu.map(|share| format!("{:.0}%", share * 100.0))));
            cells.push(units::short_count(group.calls_per_second.round() as u64));
            cells.push(units::bytes(Bytes(group.bytes_per_second as u64)));
        }
        cells.push(or_empty(worded.as_ref().map(|call| {
            match group.ranks.len() > 1 && !call.arguments.is_empty() {
                true => format!("{} (rank {}'s)", call.arguments, call.facts.rank),
                false => call.arguments.clone(),
            }
        })));
        table.row(cells);
        call.inspect(|call| caller_rows(&mut table, 4, call));
    }
    screen.blank();
    screen.table(&table);
    screen.more(check.states.len() - shown.len());
    stack_tree::draw(screen, check.stacks);
}

impl Render for Check<'_> {
    fn table(&self, screen: &mut Screen<'_>) {
        let size = units::plural(self.ranks.into(), "rank");
        screen.heading(format!("{}, {size}, {}. {}", self.program, units::time(self.wall_ns), self.verdict));
        for what in &self.not_checked {
            screen.line(format!("Not checked: {what}"));
        }
        if !self.states.is_empty() {
            states(screen, self);
        }
        findings(screen, &self.findings);
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells([
            "finding",
            "kind",
            "severity",
            "ranks",
            "count",
            "message",
            "rank",
            "function",
            "arguments",
            "file",
            "line",
        ])?;
        for (number, finding) in (1..).zip(&self.findings) {
            for call in finding.calls.iter().map(Some).chain(finding.calls.is_empty().then_some(None)) {
                csv.row(&[
                    &number,
                    &finding.facts.kind.name(),
                    &finding.severity.name(),
                    &finding.facts.ranks,
                    &finding.facts.count,
                    &finding.message,
                    &or_empty(call.map(|call| call.facts.rank)),
                    &or_empty(call.map(|call| call.facts.function)),
                    &or_empty(call.map(|call| &call.arguments)),
                    &or_empty(call.and_then(|call| call.facts.file.as_ref())),
                    &or_empty(call.and_then(|call| call.facts.line)),
                ])?;
            }
        }
        Ok(())
    }
}

/// A check of which the ranks' states are the main list.
#[derive(serde::Serialize)]
pub struct Snapshot<'a>(pub Check<'a>);

impl Render for Snapshot<'_> {
    fn table(&self, screen: &mut Screen<'_>) {
        self.0.table(screen);
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells([
            "ranks",
            "state",
            "for_ns",
            "inside",
            "function",
            "file",
            "line",
            "host",
            "pid",
            "cpu",
            "calls_per_second",
            "bytes_per_second",
        ])?;
        self.0.states.iter().map(|group| group.facts).try_for_each(|group| {
            let call = group.call.as_ref();
            csv.row(&[
                &group.ranks,
                &state(group.state),
                &group.for_ns,
                &group.inside,
                &or_empty(call.map(|call| call.function)),
                &or_empty(call.and_then(|call| call.file.as_ref())),
                &or_empty(call.and_then(|call| call.line)),
                &group.host,
                &group.pid,
                &or_empty(group.cpu),
                &group.calls_per_second.round(),
                &group.bytes_per_second.round(),
            ])
        })
    }
}

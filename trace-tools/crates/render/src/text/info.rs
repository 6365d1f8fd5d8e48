//! What a trace holds, for people.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, SystemTime};

use trace_analysis::info::{Info, Progress};
use trace_analysis::own_cost::TracerCost;
use trace_analysis::paths::CutPaths;
use trace_base::order::Order;
use trace_base::units::{self, RankSet};
use trace_format::{Cut, Nanos};

use super::{Column, Csv, Render, Screen, Table, or_empty, recorded};

/// From this size on, it is worth saying what a trace is made of.
const LARGE: trace_format::Bytes = trace_format::Bytes(20_000);

fn date(since_1970: Nanos) -> String {
    let moment = humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from(since_1970));
    moment.to_string().replace('T', " ").replace('Z', " UTC")
}

/// `17`, or `17.0`.
pub(super) fn job_and_step(job: Option<&str>, step: Option<u32>) -> Option<String> {
    Some(format!("{}{}", job?, or_empty(step.map(|step| format!(".{step}")))))
}

/// Which paths are cut, why, and what can be done about it.
fn cut_phrase(CutPaths { reason, paths, ranks }: &CutPaths) -> String {
    let why = match reason {
        Cut::Depth => "deeper than MPITRACE_STACK, which can be up to 256".into(),
        Cut::TooManyPaths => format!(
            "past the first {} different ones, a rank keeps only their inner frames. Their calls and times are \
             all counted",
            units::count(Cut::WHOLE_PATHS as u64)
        ),
        Cut::Unwalkable => "the stack has generated code or no unwind tables, or is a coroutine's".into(),
    };
    let bound = if ranks.len() > 1 { "up to " } else { "" };
    format!("{bound}{} on {}: {why}", units::plural(*paths, "call path"), ranks.phrase())
}

fn cost_phrase(TracerCost { time_ns, share, per_call_ns }: TracerCost) -> String {
    let per_call = units::time(Nanos(per_call_ns.round() as u64));
    format!("{} of a rank's time: {}, or {per_call} a call", units::percent(share), units::time(time_ns))
}

fn facts(info: &Info) -> Vec<(&'static str, String)> {
    let hosts = match &info.hosts[..] {
        [first, second, _, _, .., last] => format!("{first}, {second}, ..., {last}"),
        hosts => hosts.join(", "),
    };
    let kept = match (info.totals_only, info.events_since_ns) {
        (true, _) => Some("totals only".into()),
        (_, since) => since
            .map(|since| format!("totals for the whole run, and the events from {} on", units::time(since))),
    };
    let per_call = (info.calls >= 10_000 && kept.is_none())
        .then(|| format!(", {:.2} B a call", units::share(info.file_bytes.0, info.calls)));
    let rings = trace_format::Bytes(info.trace_bytes.0.saturating_sub(info.file_bytes.0));
    let rings = (rings.0 > 0).then(|| format!(", and {} of rings, which do not grow", units::bytes(rings)));
    let settings = info.settings.iter().map(|(name, value)| format!("{name}={value}"));
    let stalled = units::time(info.stalled_ns);
    let accelerators = info.accelerators.join(", ");
    let programs: Vec<_> =
        info.programs.iter().map(|it| format!("{} on {}", it.program, it.ranks.phrase())).collect();
    let optional = [
        ("Tracer", info.tracer.map(cost_phrase)),
        ("Kept", kept),
        ("Programs", (programs.len() > 1).then(|| programs.join("; "))),
        ("Job", job_and_step(info.job.as_deref(), info.step)),
        ("Settings", (!info.settings.is_empty()).then(|| settings.collect::<Vec<_>>().join(" "))),
        ("Missing", (!info.missing_ranks.is_empty()).then(|| info.missing_ranks.phrase())),
        (
            "Devices",
            (!accelerators.is_empty()).then(|| format!("{accelerators}, whose work is not recorded")),
        ),
        (
            "Stalls",
            (info.stalled_ns.0 > 0)
                .then(|| format!("{stalled} for full rings: a larger MPITRACE_BUFFER helps")),
        ),
    ];
    let always = [
        ("Command", info.command.join(" ")),
        ("Started", date(info.started_ns)),
        ("MPI", info.mpi.split_whitespace().collect::<Vec<_>>().join(" ")),
        (
            "Hosts",
            if info.hosts.len() > 1 {
                format!("{}: {hosts}", units::count(info.hosts.len() as u64))
            } else {
                hosts
            },
        ),
        ("Calls", units::count(info.calls)),
        ("Size", units::bytes(info.file_bytes) + &per_call.unwrap_or_default() + &rings.unwrap_or_default()),
    ];
    always
        .into_iter()
        .chain(
            optional
                .into_iter()
                .chain(recorded::facts(&info.recorded, info.progress.len()))
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .chain(info.cut_paths.iter().map(|cut| ("Cut", cut_phrase(cut))))
        .collect()
}

/// How far the ranks got. Those at one place share a row, and the rarest places come first.
pub fn progress_table(info: &Info, screen: &mut Screen<'_>) {
    let mut places = BTreeMap::<_, Vec<&Progress>>::new();
    for rank in &info.progress {
        let call = rank
            .in_call
            .map(|call| format!("in {call}"))
            .or(rank.last_call.map(|call| format!("after {call}")));
        let path = rank.call.as_ref().map(|call| &call.path).filter(|path| path.site.is_known());
        places.entry((rank.state, call, or_empty(path), !rank.damage.is_empty())).or_default().push(rank);
    }
    let mut places = Vec::from_iter(places);
    places.order_by_key(|(_, ranks)| (ranks.len(), ranks[0].rank));
    let mut table = Table::new([
        Column::left("Ranks"),
        Column::left("State"),
        Column::right("Calls").minor(),
        Column::right("Until").minor(),
        Column::left("Where"),
        Column::right("For").minor(),
        Column::name("Site"),
    ]);
    let shown = screen.top(&places, 12);
    for ((state, call, site, damaged), ranks) in shown {
        let calls = ranks.iter().map(|rank| rank.calls);
        let [least, most] = [calls.clone().min(), calls.max()].map(|calls| units::count(calls.unwrap_or(0)));
        // A killed rank stayed in its call for an unknown time after it was last heard of.
        let bound = if *state == "died" { "over " } else { "" };
        let in_call = ranks.iter().filter_map(|rank| rank.in_call_ns).max().filter(|time| time.0 > 0);
        table.row([
            RankSet::from_iter(ranks.iter().map(|rank| rank.rank)).abridged(3),
            if *damaged { format!("{state}, damaged") } else { state.to_string() },
            if least == most { least } else { format!("{least}-{most}") },
            or_empty(ranks.iter().map(|rank| rank.last_heard_ns).max().map(units::time)),
            or_empty(call.as_ref()),
            or_empty(in_call.map(|time| format!("{bound}{}", units::time(time)))),
            site.clone(),
        ]);
    }
    screen.table(&table);
    screen.more(places.len() - shown.len());
}

fn runs_table(info: &Info, screen: &mut Screen<'_>) {
    let columns =
        [Column::right("Run"), Column::left("Started"), Column::right("Ranks"), Column::name("Program")];
    let mut table = Table::new(columns.into_iter().chain([Column::left("Job"), Column::left("")]));
    let runs: Vec<_> = info.all_runs.iter().rev().collect();
    let shown = screen.top(&runs, 10);
    for run in shown {
        let marks = [(run.spawned, "spawned"), (run.run == info.run, "shown above")];
        table.row([
            run.run.to_string(),
            date(run.started_ns),
            units::count(run.ranks.into()),
            run.program.clone(),
            or_empty(job_and_step(run.job.as_deref(), run.step)),
            marks
                .into_iter()
                .filter_map(|(holds, mark)| holds.then_some(mark))
                .collect::<Vec<_>>()
                .join(", "),
        ]);
    }
    screen.table(&table);
    screen.more(runs.len() - shown.len());
}

impl Render for Info {
    fn table(&self, screen: &mut Screen<'_>) {
        let running = self.progress.iter().any(|rank| rank.state == "running");
        let verdict = match (self.complete, running) {
            (true, _) => "The trace is complete",
            (_, true) => "The job is running",
            _ => "The trace is not complete",
        };
        screen.heading(format!("{}. {verdict}.", self.headline));
        screen.blank();
        for (name, value) in &facts(self) {
            screen.hanging(&format!("{name:10}"), value);
        }
        if self.progress.iter().any(|rank| rank.state != "finished" || !rank.damage.is_empty()) {
            screen.blank();
            progress_table(self, screen);
        }
        if self.file_bytes >= LARGE && !self.totals_only && !self.recorded.largest.is_empty() {
            screen.blank();
            recorded::size_table(&self.recorded, screen);
        }
        if self.runs > 1 {
            screen.blank();
            runs_table(self, screen);
        }
    }

    fn csv(&self, csv: &mut Csv<'_>) -> io::Result<()> {
        csv.cells([
            "rank",
            "host",
            "state",
            "calls",
            "run_ns",
            "last_heard_ns",
            "in_call",
            "last_call",
            "site",
        ])?;
        self.progress.iter().try_for_each(|rank| {
            let [in_call, last_call, site] =
                [or_empty(rank.in_call), or_empty(rank.last_call), or_empty(rank.site.as_ref())];
            let Progress { rank, host, state, calls, run_ns, last_heard_ns, .. } = rank;
            csv.row(&[rank, host, state, calls, run_ns, last_heard_ns, &in_call, &last_call, &site])
        })
    }
}

//! Which run a page is about, and what it leaves out.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;
use trace_analysis::totals::Headline;
use trace_base::text::quoted;
use trace_base::units::{self, RankSet};
use trace_format::Nanos;
use trace_load::{Filter, Run};
use trace_replay::clocks::Clocks;

const MOST_HOSTS: usize = 200;

/// Sentences on what the page does not have, and how to get it.
#[derive(Default)]
pub struct LeftOut(Vec<String>);

impl LeftOut {
    pub fn add(&mut self, sentence: String) {
        self.0.push(sentence);
    }

    /// Keeps the first of some rows, all of which `command` gives.
    pub fn cut<T>(&mut self, rows: &mut Vec<T>, most: usize, what: &str, command: &str) {
        if rows.len() > most {
            let [all, kept] = [rows.len(), most].map(|count| units::count(count as u64));
            self.add(format!("Of {all} {what}, the first {kept} are here. `trace-tools {command}` has all."));
            rows.truncate(most);
        }
    }
}

#[derive(Serialize)]
pub struct About {
    #[serde(flatten)]
    headline: Headline,
    command: String,
    mpi: String,
    job: Option<String>,
    started: String,
    folder: String,
    /// Each host with its ranks.
    hosts: Vec<(String, String)>,
    host_count: usize,
    settings: BTreeMap<String, String>,
    /// Absent where all ranks share a clock, or no times are compared.
    clocks: Option<ClockQuality>,
    /// When the replay ended, if it had only the beginning of a huge run, and a sentence that says so.
    replayed_until_ns: Option<Nanos>,
    pub partial: Option<String>,
    /// The filters in force, as options.
    filters: Vec<String>,
    /// Whether they leave out some of a rank's calls, and whether they do so by time.
    chooses_calls: bool,
    has_window: bool,
    warnings: Vec<String>,
    left_out: Vec<String>,
    version: &'static str,
}

#[derive(Serialize)]
struct ClockQuality {
    uncertainty_ns: Option<Nanos>,
    sampled: bool,
}

impl About {
    /// Ask after the analyses, which find the damage.
    pub fn of(
        run: &Run,
        filter: &Filter,
        clocks: &Clocks,
        replayed_until: Option<Nanos>,
        mut left_out: LeftOut,
    ) -> Self {
        let mut ranks = vec![Vec::new(); run.hosts.len()];
        run.ranks.iter().for_each(|rank| ranks[rank.host].push(rank.id()));
        let ranks = ranks.into_iter().map(|ranks| RankSet::from_iter(ranks).abridged(8));
        let mut hosts = Vec::from_iter(run.hosts.iter().cloned().zip(ranks));
        left_out.cut(&mut hosts, MOST_HOSTS, "hosts", "info --format json");
        let (header, summary) = (run.header(), &run.runs[run.index]);
        let started = UNIX_EPOCH + Duration::from_nanos(summary.started_ns.0);
        Self {
            headline: Headline::of(run),
            command: Vec::from_iter(header.command.iter().map(|word| quoted(word))).join(" "),
            mpi: header.mpi.clone(),
            job: summary.job.clone(),
            started: humantime::format_rfc3339_seconds(started).to_string(),
            folder: run.folder.display().to_string(),
            hosts,
            host_count: run.hosts.len(),
            settings: header.settings.clone(),
            clocks: (!clocks.hosts.is_empty())
                .then_some(ClockQuality { uncertainty_ns: clocks.uncertainty_ns, sampled: clocks.sampled }),
            replayed_until_ns: replayed_until,
            partial: replayed_until.map(|until| partial(until, run.wall())),
            filters: filters(filter),
            chooses_calls: !Filter { ranks: None, ..filter.clone() }.is_empty(),
            has_window: filter.has_window(),
            warnings: run.warnings(),
            left_out: left_out.0,
            version: env!("CARGO_PKG_VERSION"),
        }
    }
}

fn partial(until: Nanos, wall: Nanos) -> String {
    let (until, wall) = (units::time(until), units::time(wall));
    format!(
        "This run of {wall} is huge, so efficiency, advice, timeline, waiting and iterations end at {until}, and \
         findings are about hangs only. `report --full` has all, and takes several times as long."
    )
}

fn filters(filter: &Filter) -> Vec<String> {
    fn each<'a>(option: &'a str, values: &'a [impl ToString]) -> impl Iterator<Item = String> {
        values.iter().map(move |value| format!("{option} {}", quoted(&value.to_string())))
    }
    let limits = [
        filter.ranks.as_ref().map(|ranks| format!("--ranks {}", ranks.abridged(8))),
        filter.since.map(|time| format!("--since {}", units::time(time))),
        filter.until.map(|time| format!("--until {}", units::time(time))),
    ];
    let mut options = Vec::from_iter(limits.into_iter().flatten());
    options.extend(each("--function", &filter.function));
    options.extend(each("--comm", &filter.comm));
    options.extend(each("--region", &filter.region));
    options
}

//! The contents of `report`: the other commands' answers, cut down to what one page can hold.
//!
//! `page/js/page.d.ts` in this crate declares the same values for the scripts that draw them.

mod about;
mod comparisons;
pub mod html;
mod iterations;
mod schedule;
mod stacks;
mod tables;
mod timeline;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use trace_analysis::efficiency::Factors;
use trace_analysis::overview::source::Excerpt;
use trace_analysis::overview::{self, Overview, Traffic};
use trace_analysis::resources::MemoryOverTime;
use trace_analysis::threads::ParallelRegion;
use trace_analysis::waits::Pattern;
use trace_load::{Filter, Run};
use trace_replay::clocks::Clocks;

use crate::text::efficiency::diagnosis;
use crate::words::advice::Advice;
use crate::words::check::{Check, Finding};
use about::{About, LeftOut};
pub use comparisons::{DiffPage, ScalePage};
use iterations::Steps;
use schedule::Schedule;
use stacks::Branch;
use tables::Profiles;
use timeline::Timeline;
use waiting::Waiting;

const MOST_FINDINGS: usize = 100;
const MOST_REGIONS: usize = 200;

/// All that the page of a run shows.
#[derive(Serialize)]
#[serde(tag = "kind", rename = "report")]
pub struct Page<'a> {
    about: About,
    verdict: String,
    hangs: bool,
    findings: Vec<Finding<'a>>,
    stacks: Vec<Branch>,
    schedule: Option<Schedule<'a>>,
    /// By file: the lines around the [places](Self::places), if they were asked for.
    pub sources: Option<BTreeMap<String, Excerpt>>,
    /// The definition of each pattern of waiting, by its name.
    patterns: BTreeMap<&'static str, &'static str>,
    traffic: Traffic,
    memory: MemoryOverTime,
    profiles: Profiles,
    #[serde(flatten)]
    replayed: Replayed,
}

/// The parts that need single calls, which a trace of totals lacks.
#[derive(Default, Serialize)]
struct Replayed {
    advice: Option<Advice>,
    efficiency: Option<Factors>,
    /// Which factor of efficiency is weak.
    diagnosis: Option<String>,
    parallel_regions: Vec<Region>,
    timeline: Option<Timeline>,
    waiting: Option<Waiting>,
    iterations: Option<Steps>,
}

#[derive(Serialize)]
struct Region {
    place: String,
    idle_share: f64,
    #[serde(flatten)]
    facts: ParallelRegion,
}

impl<'a> Page<'a> {
    /// The page for the answers about a run. Of the `run` itself it takes only the description and the warnings.
    pub fn new(
        run: &Run,
        filter: &Filter,
        clocks: &Clocks,
        overview: Overview,
        check: &'a trace_check::Check,
        matches: Option<&'a trace_check::Matches>,
    ) -> Self {
        let mut left_out = LeftOut::default();
        let has_samples = run.ranks.iter().any(|rank| !rank.trace.samples.is_empty());
        let profiles = Profiles::of(overview.profiles, has_samples, &mut left_out);
        if overview.traffic.is_wide {
            left_out.add(match filter.ranks {
                Some(_) => "The matrix by rank has only the traffic among the chosen ranks.".into(),
                None => {
                    "The matrix sums neighbouring ranks. `trace-tools matrix --format csv` has each pair."
                        .into()
                }
            });
        }
        let replayed_until = overview.replayed.as_ref().and_then(|replayed| replayed.until);
        let replayed = Replayed::of(overview.replayed, &mut left_out);
        let Check { verdict, hangs, mut findings, not_checked, .. } = Check::new(check);
        left_out.cut(&mut findings, MOST_FINDINGS, "findings", "check");
        not_checked.into_iter().for_each(|text| left_out.add(format!("Not checked: {text}")));
        let stacks = Branch::all(&check.stacks, &mut left_out);
        let schedule = matches.and_then(|matches| Schedule::of(matches, &mut left_out));
        Self {
            about: About::of(run, filter, clocks, replayed_until, left_out),
            verdict,
            hangs,
            findings,
            stacks,
            schedule,
            sources: None,
            patterns: Pattern::ALL.iter().map(|pattern| (pattern.name(), pattern.definition())).collect(),
            traffic: overview.traffic,
            memory: overview.memory,
            profiles,
            replayed,
        }
    }

    /// The lines that the page names, by file. In all its parts, a place is an object with a `file` and a `line`.
    pub fn places(&self) -> serde_json::Result<BTreeMap<String, BTreeSet<u32>>> {
        let (mut places, whole) = (BTreeMap::<String, BTreeSet<u32>>::new(), serde_json::to_value(self)?);
        let mut unseen = vec![&whole];
        while let Some(value) = unseen.pop() {
            if let Some((file, line)) = value["file"].as_str().zip(value["line"].as_u64()) {
                places.entry(file.into()).or_default().insert(line as u32);
            }
            match value {
                Value::Array(items) => unseen.extend(items),
                Value::Object(fields) => unseen.extend(fields.values()),
                _ => {}
            }
        }
        Ok(places)
    }

    /// The sentence with which the page opens, if it has only the beginning of a huge run.
    pub fn partial(&self) -> Option<&str> {
        self.about.partial.as_deref()
    }
}

impl Replayed {
    fn of(answers: Option<overview::Replayed>, left_out: &mut LeftOut) -> Self {
        let Some(answers) = answers else {
            left_out.add("All that needs single calls: `MPITRACE_MODE=summary` keeps totals only.".into());
            return Self::default();
        };
        let region = |facts: ParallelRegion| Region {
            place: facts.place.path.to_string(),
            idle_share: facts.idle_share(),
            facts,
        };
        let mut parallel_regions = Vec::from_iter(answers.parallel_regions.into_iter().map(region));
        left_out.cut(&mut parallel_regions, MOST_REGIONS, "parallel regions", "efficiency --top all");
        Self {
            efficiency: Some(answers.efficiency),
            diagnosis: Some(diagnosis(&answers.efficiency)),
            parallel_regions,
            advice: Some(Advice::new(answers.advice)),
            timeline: answers.timeline.map(|timeline| Timeline::of(timeline, left_out)),
            waiting: Some(Waiting::of(&answers.waits, left_out)),
            iterations: Steps::of(&answers.iterations, answers.searched_until, left_out),
        }
    }
}

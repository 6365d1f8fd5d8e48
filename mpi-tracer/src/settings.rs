//! The values of the options' settings, as people type them.

use std::collections::BTreeSet;

use trace_format::settings::{Case, Glob};
use trace_format::{Counter, Function, Vendor};

/// The most frames that are kept of a stack.
pub const MAX_FRAMES: usize = 256;
pub const DEFAULT_FRAMES: usize = 128;
const MAX_SAMPLE_RATE: f64 = 20_000.0;
/// The most counters at once.
pub const MAX_COUNTERS: usize = 16;

/// What `cpi` stands for in a list of counters: all that the breakdown of cycles can use.
const BREAKDOWN: &str = "cycles,instructions,branches,branch-misses,L1-dcache-loads,L1-dcache-load-misses,\
    LLC-load-misses,L1-icache-load-misses,dTLB-load-misses,iTLB-load-misses";

/// What the options are set to.
#[derive(Default)]
pub struct Settings {
    /// The most frames that are kept of a call path.
    pub frames: usize,
    pub sample_rate: Option<u32>,
    /// Each counter's name and event.
    pub counters: Vec<(String, Counter)>,
    pub node_counters: Vec<NodeCounter>,
    pub starts_paused: bool,
    pub excluded: BTreeSet<Function>,
    /// The regions to record, if not all.
    pub regions: Option<Globs>,
    pub excluded_regions: Globs,
    /// `MPITRACE_CHECK=buffers`.
    pub checks_buffers: bool,
    /// Whether OpenMP's runtime is hooked.
    pub measures_openmp: bool,
    /// `MPITRACE_IO=on`.
    pub records_files: bool,
}

impl Settings {
    pub fn records_region(&self, name: &str) -> bool {
        // The Fortran module's own routines may be instrumented along with the program.
        !name.starts_with("mpitrace::")
            && self.regions.as_ref().is_none_or(|only| only.matches(name))
            && !self.excluded_regions.matches(name)
    }
}

/// What a list of counters may ask of a whole node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeCounter {
    Energy,
    Temperature,
    Network,
}

impl NodeCounter {
    const ALL: [Self; 3] = [Self::Energy, Self::Temperature, Self::Network];

    pub fn name(self) -> &'static str {
        ["energy", "temperature", "network"][self as usize]
    }

    /// Whether a word of the list asks for it. `node` asks for all.
    fn is_meant_by(self, word: &str) -> bool {
        word.eq_ignore_ascii_case(self.name()) || word.eq_ignore_ascii_case("node")
    }
}

/// Patterns with `*` and `?`, for any letter case.
#[derive(Default)]
pub struct Globs(Vec<Glob>);

impl Globs {
    /// Names of regions may have spaces, so those do not separate.
    pub fn parse(text: &str) -> Option<Self> {
        let patterns = text.split([',', ';', '\n']).map(str::trim).filter(|pattern| !pattern.is_empty());
        Some(Self(patterns.map(|pattern| Glob::plain(pattern, Case::Any)).collect()))
    }

    /// A name matches as a whole, or without its namespaces and modules.
    fn matches(&self, name: &str) -> bool {
        let mut forms = [name].into_iter().chain(name.match_indices("::").map(|(at, _)| &name[at + 2..]));
        forms.any(|form| self.0.iter().any(|pattern| pattern.matches(form)))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| matches!(c, ',' | ';' | '"' | '\'') || c.is_whitespace())
        .filter(|word| !word.is_empty())
}

/// `buffers`, or off.
pub fn checks_buffers(text: &str) -> Option<bool> {
    let is_off = trace_format::settings::values::switch(text) == Some(false);
    (is_off || text.eq_ignore_ascii_case("buffers")).then_some(!is_off)
}

pub fn frames(text: &str) -> Option<usize> {
    text.parse().ok().filter(|frames| (1..=MAX_FRAMES).contains(frames))
}

/// `1000`, `1000 Hz` or `1kHz`. `off` and 0 give 0.
pub fn sample_rate(text: &str) -> Option<u32> {
    let text = text.to_lowercase();
    let number = text.trim_end_matches("hz").trim_end();
    let rate = match (number, number.strip_suffix('k')) {
        ("on" | "yes" | "true", _) => 1000.0,
        ("off" | "no" | "false" | "0", _) => return Some(0),
        (_, Some(thousands)) => thousands.trim_end().parse::<f64>().ok()? * 1000.0,
        _ => f64::from(number.parse::<u32>().ok()?),
    };
    (1.0..=MAX_SAMPLE_RATE).contains(&rate).then_some(rate as u32)
}

/// The functions that the patterns match, with or without `MPI_`.
pub fn excluded(text: &str, warnings: &mut Vec<String>) -> BTreeSet<Function> {
    let mut functions = BTreeSet::new();
    for word in words(text) {
        let pattern = Glob::plain(word, Case::Any);
        let named = |name: &str| pattern.matches(name) || pattern.matches(&name["MPI_".len()..]);
        let matching = || Function::all().filter(|function| function.is_mpi() && named(function.name()));
        if matching().next().is_none() {
            warnings.push(format!("MPITRACE_EXCLUDE: {word} matches no function that is recorded"));
        } else if matching().all(is_always_recorded) {
            warnings.push(format!("MPITRACE_EXCLUDE: {word} is always recorded"));
        }
        functions.extend(matching().filter(|&function| !is_always_recorded(function)));
    }
    functions
}

/// These say where a rank's run and its pauses begin and end.
pub fn is_always_recorded(function: Function) -> bool {
    function.family() == trace_format::Family::Environment
}

/// The counters of a list that are a whole node's.
pub fn node_counters(text: &str) -> Vec<NodeCounter> {
    NodeCounter::ALL.into_iter().filter(|counter| words(text).any(|word| counter.is_meant_by(word))).collect()
}

/// The others, on this `vendor`'s processors, each by the name that it was given. `NAME=EVENT` names an event.
pub fn counters(text: &str, vendor: Option<Vendor>, warnings: &mut Vec<String>) -> Vec<(String, Counter)> {
    let mut counters: Vec<(String, Counter)> = Vec::new();
    for word in
        words(text).flat_map(|word| words(if word.eq_ignore_ascii_case("cpi") { BREAKDOWN } else { word }))
    {
        // `perf`'s mark for the program's own code, which is what is counted anyway.
        let word = word.strip_suffix(":u").unwrap_or(word);
        let (name, event) = word.split_once('=').unwrap_or((word, word));
        match Counter::named(event) {
            _ if !node_counters(word).is_empty() => {}
            _ if counters.iter().any(|known| known.0.eq_ignore_ascii_case(name)) => {}
            Some(_) if counters.len() == MAX_COUNTERS => {
                warnings.push(format!("MPITRACE_COUNTERS: {name} is left out; {MAX_COUNTERS} is the most"));
            }
            Some(_) if Counter::is_misleading(event, vendor) => {
                counters.push((name.into(), Counter::Unavailable))
            }
            Some(counter) => counters.push((name.into(), counter)),
            None if event.to_uppercase().starts_with("PAPI_") => warnings.push(format!(
                "MPITRACE_COUNTERS: {event} has no portable event; give this processor's as {event}=rCODE"
            )),
            None => {
                let distance = |known: &String| strsim::damerau_levenshtein(&event.to_lowercase(), known);
                let names = Counter::names().chain(NodeCounter::ALL.map(|it| it.name().into()));
                let nearest = names.min_by_key(distance).unwrap_or_default();
                warnings
                    .push(format!("MPITRACE_COUNTERS: {event} is not a counter; did you mean {nearest}?"));
            }
        }
    }
    counters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_named_in_any_way() {
        let mut warnings = Vec::new();
        let functions = excluded("mpi_allgather?, 'Bcast';MPI_SEND  MPI_Final*,,MPI_Sned\r", &mut warnings);
        assert_eq!(functions, [Function::Send, Function::Bcast, Function::Allgatherv].into());
        assert!(warnings[0].contains("always recorded") && warnings[1].contains("MPI_Sned"), "{warnings:?}");
    }

    #[test]
    fn rates_are_read_with_their_units() {
        let rates = ["1000", "1 kHz", "1000Hz", "on", "off", "1,000", "1.000", "-5", "1e9"].map(sample_rate);
        assert_eq!(rates, [Some(1000), Some(1000), Some(1000), Some(1000), Some(0), None, None, None, None]);
    }

    #[test]
    fn an_unknown_counter_spares_the_others() {
        let mut warnings = Vec::new();
        let list = counters("cycels, PAPI_TOT_INS:u, flops=r03c7, papi_tot_ins, Energy", None, &mut warnings);
        assert_eq!(
            list,
            [("PAPI_TOT_INS".into(), Counter::Hardware(1)), ("flops".into(), Counter::Raw(0x3C7))]
        );
        assert_eq!(warnings, ["MPITRACE_COUNTERS: cycels is not a counter; did you mean cycles?"]);
    }

    #[test]
    fn a_preset_is_refused_where_its_event_counts_something_else() {
        let list = "PAPI_L3_TCM, PAPI_L1_DCA, PAPI_L1_DCM, PAPI_L1_LDM, PAPI_L1_ICM, cache-misses, PAPI_L3_TCA=r4f2e";
        let refused = |vendor| {
            let counters = counters(list, Some(vendor), &mut Vec::new());
            Vec::from_iter(counters.into_iter().filter(|it| it.1 == Counter::Unavailable).map(|it| it.0))
        };
        assert_eq!(refused(Vendor::OlderIntel), ["PAPI_L1_DCA", "PAPI_L1_LDM"]);
        assert_eq!(refused(Vendor::Intel), ["PAPI_L1_DCA", "PAPI_L1_DCM"]);
        assert_eq!(refused(Vendor::Amd), ["PAPI_L3_TCM", "PAPI_L1_LDM", "PAPI_L1_ICM"]);
        assert_eq!(refused(Vendor::Arm), ["PAPI_L3_TCM", "PAPI_L1_LDM"]);
    }

    #[test]
    fn regions_match_without_their_namespaces() {
        let settings = Settings {
            regions: Globs::parse("Solver::*, time step"),
            excluded_regions: Globs::parse("dot").unwrap(),
            ..Settings::default()
        };
        let names = ["app::Solver::run", "Time Step", "app::Solver::dot", "main"];
        assert_eq!(names.map(|name| settings.records_region(name)), [true, true, false, false]);
    }
}

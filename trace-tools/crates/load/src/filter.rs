//! The filters that the commands share.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use trace_base::units::RankSet;
use trace_format::settings::{Case, Glob};
use trace_format::*;

use crate::{Communicator, Rank, Run};

/// Which calls an answer is about. The default keeps all.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only these ranks of MPI_COMM_WORLD.
    pub ranks: Option<RankSet>,
    /// Only these functions.
    pub function: Vec<Functions>,
    /// Only calls on this communicator, window or file, as `profile --by comm` names it.
    pub comm: Vec<Pattern>,
    /// Only calls within this region.
    pub region: Vec<Pattern>,
    /// Only calls that begin this long after the start of the run, or later.
    pub since: Option<Nanos>,
    /// Only calls that begin before this time.
    pub until: Option<Nanos>,
    /// Whether a replay stops soon after `until`. It may then take a last wrong order for a late sender.
    pub stops: bool,
}

/// A name, or a glob of names, in any letter case.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub(crate) text: String,
    glob: Option<Glob>,
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        Ok(Self { text: text.into(), glob: Glob::new(text, Case::Any).ok() })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl Pattern {
    /// Whether it stands for this name.
    pub fn matches(&self, name: &str) -> bool {
        self.text == name || self.glob.as_ref().is_some_and(|glob| glob.matches(name))
    }

    pub(crate) fn names(&self, comm: &Communicator) -> bool {
        self.matches(&comm.name) || self.matches(&comm.label)
    }

    /// A region goes by its own name, or by its path as the profile shows it, with or without parameters.
    pub(crate) fn encloses(&self, regions: &[String]) -> bool {
        let full: Vec<&str> = regions.iter().map(String::as_str).collect();
        let bare = full.iter().map(|name| name.split_once('[').map_or(*name, |(bare, _)| bare)).collect();
        [bare, full].iter().any(|names: &Vec<&str>| {
            (1..=names.len())
                .any(|depth| self.matches(names[depth - 1]) || self.matches(&names[..depth].join("/")))
        })
    }
}

/// The functions that some globs name, with or without `MPI_`. A name covers its large-count form.
#[derive(Clone, Debug)]
pub struct Functions(Arc<FxHashSet<Function>>, String);

impl fmt::Display for Functions {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.1)
    }
}

impl FromStr for Functions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut depth = 0;
        let separates = |c: char| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0 && (c == ',' || c == ';' || c.is_whitespace())
        };
        let mut functions = FxHashSet::default();
        for glob in text.split(separates).filter(|glob| !glob.is_empty()) {
            let pattern: Pattern = glob.parse()?;
            let named = |f: Function| {
                pattern.matches(f.name()) || pattern.matches(f.name().trim_start_matches("MPI_"))
            };
            let forms = Function::all().flat_map(|function| [function, function.large()]);
            let found: Vec<_> = forms.filter(|&function| named(function) || named(function.base())).collect();
            if found.is_empty() {
                let hint = nearest_function(glob)
                    .map_or("`profile` lists those of a run".into(), |name| format!("Did you mean {name}?"));
                return Err(format!("no recorded function is called {glob}. {hint}"));
            }
            functions.extend(found);
        }
        if functions.is_empty() {
            Err("expected a function such as MPI_Send".into())
        } else {
            Ok(Self(functions.into(), text.into()))
        }
    }
}

/// The function that a name misses by a slip or two.
fn nearest_function(name: &str) -> Option<&'static str> {
    let bare = |name: &str| name.to_lowercase().trim_start_matches("mpi_").to_owned();
    let distances = Function::all()
        .map(|function| (strsim::damerau_levenshtein(&bare(name), &bare(function.name())), function.name()));
    distances.min().filter(|(distance, _)| *distance <= 2).map(|(_, name)| name)
}

impl Filter {
    /// Whether it keeps everything.
    pub fn is_empty(&self) -> bool {
        let by_name = self.function.len() + self.comm.len() + self.region.len();
        self.ranks.is_none() && by_name == 0 && !self.has_window()
    }

    /// Whether it limits the time.
    #[inline]
    pub fn has_window(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    /// From `--since` to `--until`. A call belongs to the window in which it begins.
    #[inline]
    pub fn window(&self) -> std::ops::Range<Nanos> {
        self.since.unwrap_or_default()..self.until.unwrap_or(Nanos(u64::MAX))
    }

    /// Whether it keeps any of a rank's calls.
    #[inline]
    pub fn keeps_rank(&self, rank: WorldRank) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank))
    }

    /// The ranks of a run that it keeps.
    pub fn kept_ranks<'a>(&self, run: &'a Run) -> impl Iterator<Item = &'a Rank> {
        run.ranks.iter().filter(|rank| self.keeps_rank(rank.id()))
    }

    /// Whether it keeps any calls of a function.
    #[inline]
    pub fn keeps_function(&self, function: Function) -> bool {
        self.function.is_empty() || self.function.iter().any(|functions| functions.0.contains(&function))
    }

    /// Whether it keeps any calls on a communicator, window or file.
    pub fn keeps_comm(&self, comm: &Communicator) -> bool {
        self.comm.is_empty() || self.comm.iter().any(|pattern| pattern.names(comm))
    }

    /// The filter in one rank's ids. Make it once per rank.
    pub fn on<'a>(&'a self, run: &Run, rank: &Rank) -> RankFilter<'a> {
        let comms =
            rank.comms().iter().filter(|(_, comm)| self.keeps_comm(&run.comms[*comm])).map(|(id, _)| *id);
        let within = |site: &SiteId| self.region.iter().any(|pattern| pattern.encloses(&rank.regions(*site)));
        let sites = rank.trace.definitions.sites.keys().copied().filter(within);
        RankFilter {
            filter: self,
            kept: self.keeps_rank(rank.id()),
            comms: (!self.comm.is_empty()).then(|| comms.collect()),
            sites: (!self.region.is_empty()).then(|| sites.collect()),
        }
    }
}

/// A [`Filter`] for the events of one rank.
pub struct RankFilter<'a> {
    filter: &'a Filter,
    kept: bool,
    comms: Option<FxHashSet<CommId>>,
    sites: Option<FxHashSet<SiteId>>,
}

impl RankFilter<'_> {
    /// Whether it keeps an event. A wait is on each communicator that one of its requests is on.
    #[inline]
    pub fn keeps(&self, event: &Event<'_>) -> bool {
        self.filter.window().contains(&event.start) && self.keeps_shape(&event.shape)
    }

    /// Whether it keeps calls of this shape, times aside.
    #[inline]
    pub fn keeps_shape(&self, shape: &Shape<'_>) -> bool {
        let mut used = shape.actions.iter().filter_map(Action::comm);
        self.keeps_site(shape.function, shape.site)
            && self.comms.as_ref().is_none_or(|comms| used.any(|comm| comms.contains(&comm)))
    }

    /// Whether it keeps calls of this function from this site on this communicator, times aside.
    #[inline]
    pub fn keeps_call(&self, function: Function, site: SiteId, comm: Option<CommId>) -> bool {
        self.keeps_site(function, site)
            && self.comms.as_ref().is_none_or(|comms| comm.is_some_and(|comm| comms.contains(&comm)))
    }

    #[inline]
    fn keeps_site(&self, function: Function, site: SiteId) -> bool {
        self.kept
            && self.filter.keeps_function(function)
            && self.sites.as_ref().is_none_or(|sites| sites.contains(&site))
    }
}

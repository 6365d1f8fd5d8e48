//! The arguments that say which calls an answer is about.

use trace_base::units::{self, RankSet};
use trace_format::Nanos;
use trace_load::{Filter, Functions, Pattern};

/// Which calls an answer is about. The default keeps all.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Only these ranks of MPI_COMM_WORLD, such as 0-3,8
    #[arg(long, value_name = "LIST")]
    ranks: Option<RankSet>,
    /// Only these functions, such as MPI_Send or 'wait*,*reduce'
    #[arg(long, value_name = "GLOB")]
    function: Vec<Functions>,
    /// Only calls on this communicator, window or file, as `profile --by comm` names it
    #[arg(long, value_name = "NAME")]
    comm: Vec<Pattern>,
    /// Only calls within this region
    #[arg(long, value_name = "NAME")]
    region: Vec<Pattern>,
    /// Only calls that begin this long after the start of the run, or later, such as 2s
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    since: Option<Nanos>,
    /// Only calls that begin before this time, such as 1min
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    until: Option<Nanos>,
}

impl FilterArgs {
    /// The filter that they ask for.
    pub fn get(&self) -> Filter {
        let Self { ranks, function, comm, region, since, until } = self.clone();
        Filter { ranks, function, comm, region, since, until, stops: false }
    }
}

//! `trace-tools profile`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use trace_analysis::profile::{Key, Tally};
use trace_base::atomic_file::OutputFile;
use trace_load::Run;
use trace_render::text::paths;

use super::{FilterArgs, Input, Output};

const EXAMPLES: &str = "Examples:
  trace-tools profile traces/
  trace-tools profile --by site --top 30
  trace-tools profile --by rank --function 'wait*'
  trace-tools profile --by path --flamegraph flames.svg
  trace-tools profile --by function,size --format csv";

/// Where does the time go?
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to sum by: one or more of function, site, rank, host, thread, comm, size, region, path, line, loop, data_file
    #[arg(long, value_name = "KEY,...", default_value = "function")]
    by: Vec<Keys>,
    /// Also write the call tree as a flame graph
    #[arg(long, value_name = "FILE.svg")]
    flamegraph: Option<PathBuf>,
    /// Also write the call tree as folded stacks, with nanoseconds, for other flame graph tools
    #[arg(long, value_name = "FILE")]
    folded: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) filter: FilterArgs,
    #[command(flatten)]
    pub(super) input: Input,
}

/// A list of keys as it is typed: `function,rank`.
#[derive(Clone)]
struct Keys(Vec<Key>);

impl FromStr for Keys {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let key = |word: &str| {
            let known = Key::ALL.into_iter().find(|key| key.name().eq_ignore_ascii_case(word));
            known.ok_or_else(|| {
                format!("there is no key {word}. There are: {}", Key::ALL.map(Key::name).join(", "))
            })
        };
        let words = text.split([',', ';', ' ']).filter(|word| !word.is_empty());
        words.map(key).collect::<Result<_, _>>().map(Self)
    }
}

impl Args {
    /// The keys in the order given, each once.
    fn keys(&self) -> Vec<Key> {
        let all: Vec<Key> = self.by.iter().flat_map(|keys| keys.0.iter().copied()).collect();
        all.iter().enumerate().filter(|&(at, key)| !all[..at].contains(key)).map(|(_, key)| *key).collect()
    }

    /// Refuses keys that no row can have together.
    fn check_keys(&self) -> Result<()> {
        let keys = self.keys();
        let sampled = keys.iter().find(|key| key.is_sampled());
        let other = keys.iter().find(|&key| Some(key) != sampled && !key.divides_all_time());
        if let Some((sampled, other)) = sampled.zip(other) {
            bail!(
                "--by {} goes only with rank, host, thread and region, and not with {}",
                sampled.name(),
                other.name()
            );
        }
        Ok(())
    }

    /// The files of `--flamegraph` and `--folded`, so that a bad path or list of keys fails before the work.
    pub(super) fn reserve_files(&self) -> Result<[Option<OutputFile>; 2]> {
        self.check_keys()?;
        let reserve = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| OutputFile::create(path, self.force)).transpose()
        };
        Ok([reserve(&self.flamegraph)?, reserve(&self.folded)?])
    }

    /// The profile that is asked for, and after it the call tree if those files need one.
    pub(super) fn tally(&self, run: &Run) -> Tally {
        let keys = self.keys();
        let mut groupings = vec![&keys[..]];
        if (self.flamegraph.is_some() || self.folded.is_some()) && !keys.contains(&Key::Path) {
            groupings.push(&[Key::Path]);
        }
        Tally::of(run, &self.filter.get(), &groupings)
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let files = args.reserve_files()?;
    let tally = args.input.read(|run| {
        args.filter.get().check(run)?;
        Ok(args.tally(run))
    })?;
    print(&args, files, tally)
}

pub(super) fn print(
    args: &Args,
    [flames, folded]: [Option<OutputFile>; 2],
    tally: Tally,
) -> Result<ExitCode> {
    let profiles = tally.finish();
    let tree = &profiles[profiles.len() - 1];
    if let Some(file) = flames {
        ensure!(!tree.stacks().is_empty(), "there are no calls or samples to draw a flame graph of");
        file.write(|out| Ok(paths::flame_graph(tree, out)?))?;
    }
    if let Some(file) = folded {
        file.write(|out| Ok(paths::folded(tree).iter().try_for_each(|line| writeln!(out, "{line}"))?))?;
    }
    args.output.print(&profiles[0])?;
    Ok(ExitCode::SUCCESS)
}

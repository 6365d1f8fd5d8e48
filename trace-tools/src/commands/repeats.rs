//! The arguments of the commands that read several runs.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use trace_load::runs::Catalogue;
use trace_load::{Choice, Run};
use trace_render::text::Timed;
use trace_replay::clocks;

use super::output::{note, warn};
use super::sites::Sites;

#[derive(Clone, clap::Args)]
pub struct Repeats {
    /// Take every run in each folder, and not only the newest. DIR@N always means run N of DIR
    #[arg(long)]
    pub all_runs: bool,
    #[command(flatten)]
    sites: Sites,
}

/// `traces@2` as a folder and a run, unless a folder has that name.
fn numbered(path: &Path) -> Option<(&Path, usize)> {
    let (folder, run) = path.to_str().filter(|_| !path.exists())?.rsplit_once('@')?;
    Some((Path::new(folder), run.parse().ok()?))
}

impl Repeats {
    /// Reads the runs one after another, and keeps only what `keep` makes of each.
    pub fn read<T>(&self, paths: &[PathBuf], keep: impl Fn(&Run) -> Result<T>) -> Result<Timed<Vec<T>>> {
        let (mut kept, mut programs) = (Vec::new(), BTreeSet::new());
        let mut clocks_sampled = false;
        let mut catalogues = BTreeMap::new();
        for path in paths {
            let (folder, number) =
                numbered(path).map_or((&**path, None), |(folder, run)| (folder, Some(run)));
            let catalogue = match catalogues.entry(folder) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Catalogue::of(folder)?),
            };
            let mut runs = vec![number];
            if number.is_none() && self.all_runs && catalogue.runs.iter().any(|run| !run.spawned) {
                runs = catalogue.runs.iter().filter(|run| !run.spawned).map(|run| Some(run.run)).collect();
            }
            for run in runs {
                let mut opened =
                    Run::open_chosen(folder, catalogue.choose(&Choice { run, ..Choice::default() })?)?;
                opened.symbols = self.sites.symbols()?;
                let name =
                    format!("{}{}", folder.display(), run.map(|run| format!("@{run}")).unwrap_or_default());
                if opened.note().is_some() {
                    note(&format!(
                        "{name} has several runs, and the newest is read. Use --all-runs, or {name}@N for one"
                    ));
                }
                if opened.has_all_events() {
                    clocks_sampled |= clocks::correct(&mut opened).sampled;
                }
                kept.push(keep(&opened)?);
                for text in &opened.warnings() {
                    warn(&format!("{name}: {text}"));
                }
                programs.insert(opened.program().to_owned());
            }
        }
        if programs.len() > 1 {
            note(&format!("these are runs of different programs: {}", Vec::from_iter(programs).join(", ")));
        }
        Ok(Timed { clocks_sampled, answer: kept })
    }
}

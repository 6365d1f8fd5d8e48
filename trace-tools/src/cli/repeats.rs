//! The arguments of the commands that read several runs.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Input;
use super::output::{note, warn};
use super::sites::Sites;
use crate::load::runs::Catalogue;
use crate::load::{Choice, Run};
use crate::matching::clocks;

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
    pub fn read<T>(&self, paths: &[PathBuf], keep: impl Fn(&Run) -> Result<T>) -> Result<Vec<T>> {
        let (mut kept, mut programs) = (Vec::new(), std::collections::BTreeSet::new());
        for path in paths {
            let (folder, runs) = match numbered(path) {
                Some((folder, run)) => (folder, vec![Some(run)]),
                None if self.all_runs => {
                    let runs = Catalogue::of(path)?.runs;
                    (&**path, runs.iter().filter(|run| !run.spawned).map(|run| Some(run.run)).collect())
                }
                None => (&**path, Vec::new()),
            };
            for run in if runs.is_empty() { vec![None] } else { runs } {
                let choice = Choice { run, ..Choice::default() };
                let mut opened = Input { choice, sites: self.sites.clone(), ..Input::of(folder) }.open()?;
                let name =
                    format!("{}{}", folder.display(), run.map(|run| format!("@{run}")).unwrap_or_default());
                if opened.note().is_some() {
                    note(&format!(
                        "{name} has several runs, and the newest is read. Use --all-runs, or {name}@N for one"
                    ));
                }
                if opened.has_all_events() {
                    clocks::correct(&mut opened);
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
        Ok(kept)
    }
}

//! A placement that an earlier `place` has written.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use trace_base::order::Order;

/// The file in which a placement's folder has the whole answer.
pub const SUMMARY_FILE: &str = "placement.json";

/// Whether a folder holds a placement and nothing else.
pub fn is_placement(folder: &Path) -> bool {
    let ours = |name: &str| {
        [SUMMARY_FILE, "rankfile", "MPICH_RANK_ORDER"].contains(&name)
            || name.split_once('.').is_some_and(|(launcher, kind)| {
                ["hydra", "slurm", "cray"].contains(&launcher)
                    && ["hosts", "nodes", "rankmap", "cpus"].contains(&kind)
            })
    };
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    folder.join(SUMMARY_FILE).exists() && entries.all(|entry| entry.file_name().to_str().is_some_and(ours))
}

/// The node of each rank, from the JSON of a placement or from its folder.
pub fn read_nodes(path: &Path) -> Result<Vec<u32>> {
    #[derive(Deserialize)]
    struct Saved {
        placement: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        rank: usize,
        node: u32,
    }
    let path = if path.is_dir() { path.join(SUMMARY_FILE) } else { path.to_owned() };
    let read = || anyhow::Ok(serde_json::from_reader(std::io::BufReader::new(std::fs::File::open(&path)?))?);
    let Saved { mut placement } = read().with_context(|| {
        format!("{} is no placement from `trace-tools place --output DIR` or `--format json`", path.display())
    })?;
    placement.order_by_key(|entry| entry.rank);
    if let Some(rank) = (0..placement.len()).find(|&rank| placement[rank].rank != rank) {
        anyhow::bail!("{} must place each rank once, but goes wrong at rank {rank}", path.display());
    }
    Ok(placement.iter().map(|entry| entry.node).collect())
}

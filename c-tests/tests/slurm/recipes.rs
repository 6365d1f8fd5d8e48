//! The manual's blocks of code for Slurm, which the tests run as they are written.

use std::fs;

use c_tests::source;

pub const BATCH_SCRIPT: &str = "#SBATCH";
pub const INSIDE_A_STEP: &str = "srun --export=NONE";
pub const CONTAINER: &str = "srun apptainer";
pub const COLLECT: &str = "trace-tools collect";
pub const SITE_DEFAULTS: &str = "mpitrace.conf";
pub const SLURM_CONF: &str = "TaskProlog";
pub const CALIBRATE: &str = "-- srun -N 2";
pub const PLACE: &str = "$SLURM_JOB_NODELIST";

const ALL: [&str; 8] =
    [BATCH_SCRIPT, INSIDE_A_STEP, CONTAINER, COLLECT, SITE_DEFAULTS, SLURM_CONF, CALIBRATE, PLACE];

fn blocks() -> Vec<String> {
    let docs = fs::read_dir(source("../docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([source("../README.md")]);
    let mut blocks = Vec::new();
    for text in pages.map(|page| fs::read_to_string(page).unwrap()) {
        let fenced = text.split("```").skip(1).step_by(2);
        blocks.extend(fenced.map(|block| block.split_once('\n').unwrap().1.to_owned()));
    }
    blocks
}

/// The one block that has these words.
#[track_caller]
pub fn block(words: &str) -> String {
    let mut found: Vec<_> = blocks().into_iter().filter(|block| block.contains(words)).collect();
    assert_eq!(found.len(), 1, "blocks with `{words}`");
    found.remove(0)
}

/// The one line of a block that has these words.
#[track_caller]
pub fn line(words: &str) -> String {
    block(words).lines().find(|line| line.contains(words)).unwrap().into()
}

#[test]
fn the_tests_know_every_recipe_for_slurm() {
    let known = ALL.map(block);
    let is_for_slurm =
        |block: &String| ["srun", "sbatch", "salloc", "SLURM_"].iter().any(|it| block.contains(it));
    let unknown: Vec<_> =
        blocks().into_iter().filter(|block| is_for_slurm(block) && !known.contains(block)).collect();
    assert!(unknown.is_empty(), "{unknown:#?}");
}

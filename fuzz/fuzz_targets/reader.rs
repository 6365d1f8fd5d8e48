//! Reads any file and ring. An input is a [`recipe`], so that changes get past the checksums.

#![no_main]

#[path = "../../trace-format/tests/properties/recipe.rs"]
mod recipe;
#[path = "../../trace-format/tests/properties/specimens.rs"]
mod specimens;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::with_prefix("fuzz-").unwrap());

/// Puts sound traces where `cargo fuzz` looks for its first inputs.
fn start_corpus() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/reader");
    fs::create_dir_all(&corpus).unwrap();
    for (index, recipe) in recipe::starters().iter().enumerate() {
        fs::write(corpus.join(format!("starter-{index}")), recipe).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: start_corpus(), |recipe: &[u8]| {
    let path = FOLDER.path().join("trace");
    recipe::cook(recipe, &path);
    specimens::read_everything(&path);
});

//! What the commands that write a page share.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use trace_base::atomic_file::OutputFile;
use trace_base::text::shell_word;
use trace_render::page::html;

use super::output::note;

/// Whether an answer also goes into a page.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct PageArgs {
    /// Also write the answer as a page with graphs. An earlier page there is replaced
    #[arg(long, value_name = "FILE.html", value_hint = clap::ValueHint::FilePath)]
    page: Option<PathBuf>,
    /// Replace that file even if it is no such page
    #[arg(long, requires = "page")]
    force: bool,
}

impl PageArgs {
    /// The file, if one is asked for, so that a bad path fails before the work.
    pub fn reserve(&self) -> Result<Option<OutputFile>> {
        self.page.as_deref().map(|path| reserve_page(path, self.force)).transpose()
    }

    /// Fills the file that was reserved, if any.
    pub fn write(&self, file: Option<OutputFile>, page: &impl Serialize) -> Result<()> {
        if let Some((file, path)) = file.zip(self.page.as_deref()) {
            file.write(|out| html::write(page, out))?;
            announce_page(path);
        }
        Ok(())
    }
}

/// Without `force`, only an earlier page is replaced.
pub fn reserve_page(path: &Path, force: bool) -> Result<OutputFile> {
    OutputFile::create(path, force || html::is_report(path))
}

pub fn announce_page(path: &Path) {
    note(&format!("wrote {}. Open it in a browser; it needs no other file", shell_word(path)));
}

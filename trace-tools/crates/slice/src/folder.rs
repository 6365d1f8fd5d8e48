//! Lays the slice out in the output folder, with the headers that it needs and away from the originals.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use trace_base::atomic_file::OutputFile;

use crate::project::{self, Input, resolve_folder};
use crate::rewrite::{Edit, apply};
use crate::text::Source;

/// Says that the files in a folder came from `slice`, and may be replaced.
pub const MARKER: &str = ".mpitrace-slice";

pub struct Folder {
    /// The deepest folder that holds all sources. The output mirrors it.
    root: PathBuf,
    output: PathBuf,
    headers: BTreeSet<PathBuf>,
}

impl Folder {
    /// Refuses an output folder in which any file of the user's would be replaced.
    pub fn new(output: &Path, inputs: &[Input], included: &BTreeSet<PathBuf>) -> Result<Self> {
        let root = project::root(inputs).to_owned();
        let originals: BTreeSet<_> = included.iter().flat_map(|path| resolve_folder(path)).collect();
        let is_copied =
            |path: &&PathBuf| path.starts_with(&root) && inputs.iter().all(|input| input.path != **path);
        let headers = originals.iter().filter(is_copied).cloned().collect();
        ensure!(
            !output.exists() || output.is_dir(),
            "{} is a file. Give --output a folder",
            output.display()
        );
        // `new/..` can be resolved only once `new` exists.
        fs::create_dir_all(output).with_context(|| format!("cannot create {}", output.display()))?;
        let folder = Self { root, output: output.canonicalize()?, headers };

        let identity = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
        let sources = || inputs.iter().map(|input| &input.path);
        let taken: BTreeSet<_> = sources().chain(&originals).filter_map(|path| identity(path)).collect();
        for target in sources().chain(&folder.headers).map(|path| folder.path_of(path)) {
            let Some(existing) = identity(&target) else { continue };
            let advice = "Give --output another folder";
            ensure!(
                !taken.contains(&existing),
                "the slice would overwrite the original {}. {advice}",
                target.display()
            );
            ensure!(
                folder.output.join(MARKER).exists(),
                "{} exists and is not a slice. {advice}",
                target.display()
            );
        }
        Ok(folder)
    }

    pub fn relative<'a>(&self, original: &'a Path) -> &'a Path {
        original.strip_prefix(&self.root).unwrap_or(original)
    }

    pub fn path_of(&self, original: &Path) -> PathBuf {
        self.output.join(self.relative(original))
    }

    pub fn copy_headers(&self) -> Result<()> {
        fs::write(self.output.join(MARKER), "trace-tools slice replaces the sources in this folder.\n")
            .with_context(|| format!("cannot write to {}", self.output.display()))?;
        for header in &self.headers {
            let bytes = fs::read(header).with_context(|| format!("cannot read {}", header.display()))?;
            self.write(&Source::new(header.clone(), bytes), Vec::new())?;
            // `#pragma once` takes a copy for the original only if their times agree.
            fs::File::open(self.path_of(header))?.set_modified(fs::metadata(header)?.modified()?)?;
        }
        Ok(())
    }

    pub fn write(&self, source: &Source, mut edits: Vec<Edit>) -> Result<()> {
        edits.extend(self.redirect_includes(source));
        let target = self.path_of(&source.path);
        let folder = target.parent().unwrap_or(&self.output);
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        OutputFile::create(&target, true)?.write(|out| Ok(out.write_all(&apply(source, edits))?))
    }

    /// An `#include "../x.h"` that leaves the mirrored folder is pointed at the original.
    fn redirect_includes(&self, source: &Source) -> Vec<Edit> {
        let redirect = |index: usize| {
            (source.directive_words(index).first() == Some(&"include")).then_some(())?;
            let mut parts = source.token(index).split(|&byte| byte == b'"');
            let (before, name) = (parts.next()?, std::str::from_utf8(parts.next()?).ok()?);
            let path =
                resolve_folder(&source.path.with_file_name(name)).ok().filter(|path| path.is_file())?;
            let mut depth = self.relative(&source.path).components().count() as isize - 1;
            let escapes = name.split('/').filter(|&part| part != ".").any(|part| {
                depth += if part == ".." { -1 } else { 1 };
                depth < 0
            });
            let is_mirrored = !escapes
                && source.path.with_file_name(name).starts_with(&self.root)
                && path.starts_with(&self.root);
            let start = source.tokens[index].start + before.len() + 1;
            (!is_mirrored)
                .then(|| Edit { range: start..start + name.len(), text: path.display().to_string() })
        };
        (0..source.tokens.len()).filter_map(redirect).collect()
    }
}

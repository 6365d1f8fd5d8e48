//! Files and folders that appear whole or not at all: each is written beside its place, and then renamed.

mod interruption;

use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::{Builder, NamedTempFile, TempDir};

use interruption::{clean_up_on_signals, partial_outputs};

/// A file on its way. Make it before the long work, so that a bad path is refused at once.
pub struct OutputFile {
    path: PathBuf,
    partial: NamedTempFile,
}

impl OutputFile {
    /// Reserves `path`. An existing file is refused without `force`.
    pub fn create(path: &Path, force: bool) -> Result<Self> {
        if let Ok(existing) = fs::metadata(path) {
            ensure!(existing.is_file(), "{} is not a plain file. Give --output a file name", path.display());
            ensure!(
                force,
                "{} exists. Add --force to replace it, or choose another --output",
                path.display()
            );
        }
        let path = through_links(path);
        clean_up_on_signals()?;
        let mut to_remove = partial_outputs();
        let partial = partial(0o666).tempfile_in(parent(&path)?).with_context(|| cannot_write(&path))?;
        to_remove.push(partial.path().to_owned());
        Ok(Self { path, partial })
    }

    /// Has `fill` write the contents, and puts the file in its place.
    pub fn write<T>(self, fill: impl FnOnce(&mut BufWriter<&File>) -> Result<T>) -> Result<T> {
        let Self { path, partial } = self;
        let finish = || {
            let mut out = BufWriter::with_capacity(1 << 20, partial.as_file());
            let value = fill(&mut out)?;
            out.flush()?;
            drop(out);
            // Network file systems report a full quota only now.
            partial.as_file().sync_data()?;
            let _uninterrupted = partial_outputs();
            partial.persist(&path).map_err(|failure| failure.error)?;
            anyhow::Ok(value)
        };
        finish().with_context(|| cannot_write(&path))
    }
}

/// A folder on its way.
pub struct OutputFolder {
    path: PathBuf,
    partial: TempDir,
}

impl OutputFolder {
    /// Reserves `path`, which may be an empty folder. With `force` it may also hold an earlier output and
    /// nothing else, as `is_earlier_output` judges: a slip of the hand must not delete someone's work.
    pub fn create(path: &Path, force: bool, is_earlier_output: impl FnOnce(&Path) -> bool) -> Result<Self> {
        let name = path.display();
        if path.exists() {
            ensure!(path.is_dir(), "{name} is a file, and this output is a folder. Choose another --output");
            if fs::read_dir(path).with_context(|| cannot_write(path))?.next().is_some() {
                ensure!(
                    is_earlier_output(path),
                    "{name} exists and holds other files, which are never replaced. Give --output a new folder"
                );
                ensure!(force, "{name} exists. Add --force to replace it, or choose another --output");
            }
        }
        let path = through_links(path);
        clean_up_on_signals()?;
        let mut to_remove = partial_outputs();
        let partial = partial(0o777).tempdir_in(parent(&path)?).with_context(|| cannot_write(&path))?;
        to_remove.push(partial.path().to_owned());
        Ok(Self { path, partial })
    }

    /// Has `fill` write into an empty folder, and moves what it wrote to its place.
    pub fn write<T>(self, fill: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let finish = || {
            let [new, old] = ["new", "old"].map(|name| self.partial.path().join(name));
            fs::create_dir(&new)?;
            fs::create_dir(&old)?;
            let value = fill(&new);
            let _uninterrupted = partial_outputs();
            let value = value?;
            if self.path.exists() {
                // The folder itself stays, since a shell may be in it.
                move_entries(&self.path, &old)?;
                move_entries(&new, &self.path)?;
            } else {
                fs::rename(&new, &self.path)?;
            }
            anyhow::Ok(value)
        };
        finish().with_context(|| cannot_write(&self.path))
    }
}

fn move_entries(from: &Path, to: &Path) -> std::io::Result<()> {
    let entries = fs::read_dir(from)?.collect::<Result<Vec<_>, _>>()?;
    entries.iter().try_for_each(|entry| fs::rename(entry.path(), to.join(entry.file_name())))
}

fn partial(mode: u32) -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix("trace-tools-").suffix(".partial").permissions(Permissions::from_mode(mode));
    builder
}

/// A symbolic link stays one, and its target is replaced.
fn through_links(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn parent(path: &Path) -> Result<&Path> {
    match path.parent() {
        Some(folder) if folder.as_os_str().is_empty() => Ok(Path::new(".")),
        Some(folder) if folder.is_dir() => Ok(folder),
        Some(folder) => {
            bail!("{}: there is no folder {}. Make it first", cannot_write(path), folder.display())
        }
        None => bail!("{}. Choose another --output", cannot_write(path)),
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(folder: &Path) -> Vec<String> {
        let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
        fs::read_dir(folder).unwrap().map(name).collect()
    }

    #[test]
    fn a_failure_keeps_the_old_file_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "old").unwrap();
        assert!(OutputFile::create(&path, false).is_err());
        let failed = OutputFile::create(&path, true).unwrap().write(|out| -> Result<()> {
            out.write_all(b"half")?;
            bail!("full")
        });
        assert!(failed.is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(names(folder.path()), ["out"]);
    }

    #[test]
    fn force_replaces_only_an_earlier_output() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let write = |name: &str, force, ours| {
            OutputFolder::create(&path, force, |_| ours)?.write(|new| Ok(fs::write(new.join(name), "")?))
        };
        write("first", false, false).unwrap();
        assert!(write("second", false, true).is_err() && write("second", true, false).is_err());
        assert_eq!(names(&path), ["first"]);
        write("second", true, true).unwrap();
        assert_eq!(names(&path), ["second"]);
        assert_eq!(names(folder.path()), ["out"]);
    }
}

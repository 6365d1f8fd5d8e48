//! Finds the very binary that was traced, and its separate debug file, by the rules of GDB's manual.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use memmap2::Mmap;
use object::Object;
use trace_format::Module;

/// An ELF file in memory.
pub struct Elf {
    /// Where it is.
    pub path: PathBuf,
    bytes: Mmap,
}

impl Elf {
    /// Maps a file, if it is there and can be read.
    pub fn open(path: PathBuf) -> Option<Self> {
        let file = path.is_file().then(|| File::open(&path).ok())??;
        // SAFETY: the mapping is only read. Linkers and installers replace a binary; they do not rewrite it.
        let bytes = unsafe { Mmap::map(&file) }.ok()?;
        Some(Self { path, bytes })
    }

    /// Its headers, unless it is no binary.
    pub fn parse(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.bytes).ok()
    }

    fn build_id(&self) -> &[u8] {
        self.parse().and_then(|file| file.build_id().ok()?).unwrap_or_default()
    }

    fn is(&self, module: &Module) -> bool {
        if !module.build_id.is_empty() {
            return self.build_id() == module.build_id;
        }
        // Whole seconds, which is what tar and older file systems keep.
        let seconds = (module.modified.0 / 1_000_000_000) as i64;
        self.path.metadata().is_ok_and(|file| (file.len(), file.mtime()) == (module.size.0, seconds))
    }

    pub(crate) fn has_dwarf(&self) -> bool {
        self.parse().is_some_and(|file| file.has_debug_symbols())
    }
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Where the traced machine's `path` may be here.
fn places<'a>(path: &'a Path, roots: &'a [PathBuf]) -> impl Iterator<Item = PathBuf> + 'a {
    let within = |root: &Path, path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
    let under = move |root: &'a PathBuf| {
        let direct = within(root, path);
        // An absolute link in a container's tree points into that tree.
        let linked = fs::read_link(&direct).ok().map(|target| within(root, &target));
        [Some(direct), linked, path.file_name().map(|name| root.join(name))]
    };
    roots.iter().flat_map(under).flatten().chain([path.into()])
}

/// The traced binary, or else the path of a different one that stands in its place.
pub fn binary(module: &Module, roots: &[PathBuf]) -> Result<Elf, Option<PathBuf>> {
    let mut other = None;
    for elf in places(path_of(&module.path), roots).filter_map(Elf::open) {
        if elf.is(module) {
            return Ok(elf);
        }
        other.get_or_insert(elf.path);
    }
    Err(other)
}

/// A source file of a module, unless it has been changed since the module was built.
pub fn source(path: &Path, module: &Module, roots: &[PathBuf]) -> Option<PathBuf> {
    let built = UNIX_EPOCH + Duration::from(module.modified);
    let is_unchanged = |file: fs::Metadata| file.is_file() && file.modified().is_ok_and(|time| time <= built);
    places(path, roots).find(|path| path.metadata().is_ok_and(is_unchanged))
}

fn by_build_id(id: &[u8], roots: &[PathBuf]) -> Option<Elf> {
    let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, name) = hex.split_at_checked(2)?;
    let path = PathBuf::from(format!("/usr/lib/debug/.build-id/{folder}/{name}.debug"));
    places(&path, roots).filter_map(Elf::open).find(|elf| elf.build_id() == id)
}

/// The separate debug file of a module, which may exist without the binary.
pub fn debug_file(module: &Module, binary: Option<&Elf>, roots: &[PathBuf]) -> Option<Elf> {
    by_build_id(&module.build_id, roots).or_else(|| {
        let (binary, original) = (binary?, path_of(&module.path).parent()?);
        let (name, checksum) = binary.parse()?.gnu_debuglink().ok()??;
        let (name, folder) = (path_of(name), binary.path.parent()?);
        let global = Path::new("/usr/lib/debug").join(original.strip_prefix("/").ok()?).join(name);
        let paths =
            [folder.join(name), folder.join(".debug").join(name)].into_iter().chain(places(&global, roots));
        paths.filter_map(Elf::open).find(|elf| match &module.build_id[..] {
            [] => crc32fast::hash(&elf.bytes) == checksum,
            id => elf.build_id() == id && elf.has_dwarf(),
        })
    })
}

/// The file into which `dwz` has moved what several debug files share.
pub fn supplement(debug: &Elf, roots: &[PathBuf]) -> Option<Elf> {
    let (name, id) = debug.parse()?.gnu_debugaltlink().ok()??;
    let path = fs::canonicalize(&debug.path).ok()?.parent()?.join(path_of(name));
    let named = places(&path, roots).filter_map(Elf::open).find(|elf| elf.build_id() == id);
    named.or_else(|| by_build_id(id, roots))
}

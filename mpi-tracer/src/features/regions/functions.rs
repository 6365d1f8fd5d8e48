//! The names of instrumented functions. They come from the module's file, since the loader knows
//! only the exported ones, and are needed now for the lists of regions to include and exclude.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSymbol, ReadCache, SymbolKind};
use rustc_hash::FxHashMap;
use trace_format::Module;
use trace_format::model::names;

use crate::sites;
use crate::sys::loader::{self, Loaded};
use crate::sys::lock;

/// What one thread has made of each function's name.
#[derive(Default)]
pub struct Known<T> {
    permanent: FxHashMap<usize, T>,
    /// Those of libraries that can be unloaded, as of the loader's count of `unloads`.
    passing: FxHashMap<usize, T>,
    unloads: u64,
}

impl<T: Copy> Known<T> {
    #[inline]
    pub fn get(&mut self, address: usize, from_name: impl FnOnce(String) -> T) -> T {
        if let Some(&known) = self.permanent.get(&address) {
            return known;
        }
        let unloads = loader::unloads();
        if std::mem::replace(&mut self.unloads, unloads) != unloads {
            self.passing.clear();
        }
        self.passing.get(&address).copied().unwrap_or_else(|| {
            let module = loader::module_at(address);
            let value =
                from_name(module.as_ref().map_or_else(|| format!("{address:#x}"), |it| name(it, address)));
            let known = if module.is_some_and(|it| it.is_permanent()) {
                &mut self.permanent
            } else {
                &mut self.passing
            };
            known.insert(address, value);
            value
        })
    }
}

type Symbols = FxHashMap<u64, Box<str>>;

#[cold]
fn name(loaded: &Loaded, address: usize) -> String {
    type Key = (std::ffi::CString, Vec<u8>);
    static MODULES: LazyLock<Mutex<FxHashMap<Key, (String, Symbols)>>> = LazyLock::new(Mutex::default);
    let mut modules = lock(&MODULES);
    let (file, symbols) =
        modules.entry((loaded.name.clone(), loaded.build_id.clone())).or_insert_with(|| {
            let Module { path, .. } = sites::describe(loaded, address);
            let path = Path::new(OsStr::from_bytes(&path));
            (
                path.file_name().unwrap_or_default().to_string_lossy().into(),
                read_symbols(path).unwrap_or_default(),
            )
        });
    let offset = (address - loaded.bias()) as u64;
    match symbols.get(&offset) {
        Some(symbol) => {
            // Without debug information, only the runtime library tells that a name may be Fortran's.
            let runtimes = ["libgfortran", "libifcore", "libflang", "libnvf"];
            let is_runtime =
                |module: &Loaded| runtimes.iter().any(|name| module.file_name().starts_with(name));
            names::readable(symbol, symbol.ends_with('_') && loader::modules().iter().any(is_runtime))
        }
        None => format!("{file}+{offset:#x}"),
    }
}

fn read_symbols(path: &Path) -> Option<Symbols> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let file = ElfFile64::<NativeEndian, _>::parse(&cache).ok()?;
    let functions = file.dynamic_symbols().chain(file.symbols()).filter(|it| it.kind() == SymbolKind::Text);
    Some(functions.filter_map(|symbol| Some((symbol.address(), symbol.name().ok()?.into()))).collect())
}

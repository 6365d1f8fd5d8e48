//! Hooks: functions of ours that modules call in the place of another library's.
//!
//! The library is loaded into every shell and daemon of a job, so it exports none of these. A hook is written
//! into the slots of the global offset tables instead, once MPI has started. Modules that are loaded later get
//! theirs through the hooks on `dlopen` and `dlsym` at the end of this file.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::ControlFlow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::dynamic::{Dynamic, each_dynamic};
use super::patch::patch;
use super::versions::Version;
use super::{Loaded, PERMANENT, modules, own_address, visit};
use crate::sys::lock;
use crate::sys::process::keeping_errno;

/// A function of ours, and the one that it stands for.
///
/// A hook stands for one definition. Where two libraries define the name, as two OpenMP runtimes do, the modules
/// that are bound to the second are left alone, unless a second hook of that name is installed with the first.
pub struct Hook {
    name: &'static CStr,
    replacement: *const (),
    real: AtomicUsize,
}

// SAFETY: the pointer is a function's address.
unsafe impl Sync for Hook {}

impl Hook {
    /// # Safety
    /// `replacement` must be a function that can stand for every version of the function of that name.
    pub const unsafe fn new(name: &'static CStr, replacement: *const ()) -> Self {
        Self { name, replacement, real: AtomicUsize::new(0) }
    }

    /// What the hook's callers would have called. It is known before any module can call the hook, and from
    /// [`install`] on if a module that came with the program defines it.
    ///
    /// # Safety
    /// `F` must be the type of a pointer to that function, or an `Option` of it where it may be unknown.
    #[inline(always)]
    pub unsafe fn real<F: Copy>(&self) -> F {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: as the caller promises.
        unsafe { std::mem::transmute_copy(&self.real.load(Acquire)) }
    }

    /// Whether it stands for the function at `address`, which it does from now on if it stood for none.
    fn takes(&self, address: usize) -> bool {
        self.real.compare_exchange(0, address, Release, Acquire).err().is_none_or(|real| real == address)
    }
}

/// Hooks that go into the same modules.
struct Set {
    by_name: FxHashMap<&'static CStr, Vec<&'static Hook>>,
    wanted: fn(&Loaded) -> bool,
    /// The modules that have been looked at.
    done: Mutex<Listing>,
}

/// Identifies the loader's list of modules at one moment. New ones go to its end.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Listing {
    loads: u64,
    unloads: u64,
    modules: usize,
}

/// No lock of ours is held while the loader is called: a constructor that runs under its lock may call a hook.
static SETS: Mutex<Vec<&'static Set>> = Mutex::new(Vec::new());
/// A child inherits the hooks, and after `vfork` shares this memory. It may have been forked while a lock was
/// held, so it hooks no further modules.
static PROCESS: OnceLock<u32> = OnceLock::new();

/// Has every module that is `wanted` call the hooks, now and when it is loaded later. Ours never is.
pub fn install(hooks: impl IntoIterator<Item = &'static Hook>, wanted: fn(&Loaded) -> bool) {
    if PROCESS.set(std::process::id()).is_ok() {
        add([&DLOPEN, &DLSYM], |_| true);
    }
    add(hooks, wanted);
    catch_up();
}

/// Whether this is the process that has installed hooks, and no child of it.
pub fn is_own_process() -> bool {
    PROCESS.get() == Some(&std::process::id())
}

fn add(hooks: impl IntoIterator<Item = &'static Hook>, wanted: fn(&Loaded) -> bool) {
    let mut by_name = FxHashMap::<_, Vec<_>>::default();
    hooks.into_iter().for_each(|hook| by_name.entry(hook.name).or_default().push(hook));
    lock(&SETS).push(Box::leak(Box::new(Set { by_name, wanted, done: Mutex::default() })));
}

/// Hooks the modules that have been loaded since the last time.
fn catch_up() {
    thread_local!(static IS_AT_IT: Cell<bool> = const { Cell::new(false) });
    if !is_own_process() || IS_AT_IT.replace(true) {
        return;
    }
    // A replacement for `malloc` or `mmap` may call `dlsym`, so nothing is allocated unless a module is new.
    for set in (0..).map_while(|place: usize| lock(&SETS).get(place).copied()) {
        // A panic must not reach the program, which then only lacks some hooks.
        let _ = keeping_errno(|| std::panic::catch_unwind(|| while !set.try_to_catch_up() {}));
    }
    IS_AT_IT.set(false);
}

impl Listing {
    fn now() -> Self {
        let mut listing = Self::default();
        visit(|info| {
            listing = Self { loads: info.dlpi_adds, unloads: info.dlpi_subs, modules: listing.modules + 1 };
            ControlFlow::Continue(())
        });
        listing
    }

    /// How many modules at the start of this list were also in an `earlier` one.
    fn shared_with(self, earlier: Self) -> usize {
        match self.unloads == earlier.unloads {
            true => earlier.modules,
            false => earlier.modules.min(PERMANENT.load(Relaxed)),
        }
    }

    fn has(self, module: &Dynamic) -> bool {
        (module.info.dlpi_adds, module.info.dlpi_subs) == (self.loads, self.unloads)
    }
}

/// Returns once no other thread is within `dlopen`, which lists a module before it has relocated it.
fn wait_for_loader() {
    let mut found = std::mem::MaybeUninit::uninit();
    // SAFETY: this only fills in `found`, under the lock that `dlopen` holds.
    unsafe { libc::dladdr(own_address() as *const c_void, found.as_mut_ptr()) };
}

impl Set {
    /// Fails if another thread loads or unloads a module meanwhile.
    fn try_to_catch_up(&self) -> bool {
        let done = *lock(&self.done);
        let listing = Listing::now();
        if listing == done {
            return true;
        }
        wait_for_loader();
        let new = modules().into_iter().skip(listing.shared_with(done));
        let wanted = Vec::from_iter(new.filter(|it| !it.is_ours() && (self.wanted)(it)).map(|it| it.bias()));
        let definitions = self.definitions();
        let (mut is_current, mut index) = (true, 0);
        each_dynamic(|module| {
            is_current &= listing.has(module);
            if is_current && wanted.contains(&(module.info.dlpi_addr as usize)) {
                self.hook(module, index < PERMANENT.load(Relaxed), &definitions);
            }
            index += 1;
        });
        if is_current {
            *lock(&self.done) = listing;
        }
        is_current
    }

    /// Finds the definitions of each name, and brings the hooks' real functions into line with them.
    fn definitions(&self) -> FxHashMap<&'static CStr, Definitions> {
        let mut all = FxHashMap::<_, Definitions>::default();
        let (mut index, permanent) = (0, PERMANENT.load(Relaxed));
        each_dynamic(|module| {
            for &name in self.by_name.keys() {
                let (found, address) = (all.entry(name).or_default(), module.definition(name));
                found.addresses.extend(address);
                found.other_versions.extend(module.other_versions(name));
                found.global = found.global.or(address.filter(|_| index < permanent));
            }
            index += 1;
        });
        for (name, hooks) in &self.by_name {
            let found = &all[name];
            // A library that has been unloaded has taken all its callers with it.
            let is_gone = |real| real != 0 && !found.addresses.contains(&real);
            for hook in hooks {
                let _ = hook.real.fetch_update(Release, Acquire, |real| is_gone(real).then_some(0));
            }
            found.global.map(|address| hooks[0].takes(address));
        }
        all
    }

    fn hook(
        &self,
        module: &Dynamic,
        is_permanent: bool,
        definitions: &FxHashMap<&'static CStr, Definitions>,
    ) {
        let changes = module.slots().filter_map(|(import, place)| {
            let name = module.name(import)?;
            let hooks = self.by_name.get(name)?;
            if module.needed_version(import).is_some_and(|it| definitions[name].other_versions.contains(&it))
            {
                return None;
            }
            // SAFETY: the loader itself has written to this place.
            let value = unsafe { (place as *const usize).read_volatile() };
            // Until a lazy binding's first call, its slot leads back into the module.
            let bound = Some(value).filter(|&value| !module.holds(value));
            let target = definitions[name].target(bound, is_permanent)?;
            Some((place, hooks.iter().find(|hook| hook.takes(target))?.replacement as usize))
        });
        patch(module, changes.collect());
    }
}

/// The functions of one name in all the modules. They are read from the modules' tables: `dlsym` may answer with
/// a stub of the program's, which leads back to the hook.
#[derive(Default)]
struct Definitions {
    addresses: Vec<usize>,
    /// The versions under which that name is an older function, whose callers are left alone.
    other_versions: Vec<Version>,
    /// The first among the modules that came with the program, which each of those finds first. A later module
    /// may not, if it was loaded with `RTLD_DEEPBIND`.
    global: Option<usize>,
}

impl Definitions {
    /// The one that a slot is `bound` to, or else that it will be bound to if that is certain.
    fn target(&self, bound: Option<usize>, is_permanent: bool) -> Option<usize> {
        match (bound, &self.addresses[..]) {
            (Some(bound), all) => all.contains(&bound).then_some(bound),
            (None, &[only]) => Some(only),
            (None, _) => self.global.filter(|_| is_permanent),
        }
    }
}

/// Defines a hook for a function of two arguments that goes by its return address, as the loader's do.
/// The hook gives `$choose` the first argument and that address, and jumps to the function that it names.
macro_rules! jumping_hook {
    ($hook:ident, $name:literal, $choose:path) => {
        static $hook: Hook = {
            #[unsafe(naked)]
            extern "C" fn jump() {
                #[cfg(target_arch = "x86_64")]
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "sub rsp, 24",
                    ".cfi_def_cfa_offset 32",
                    "mov [rsp], rdi",
                    "mov [rsp + 8], rsi",
                    "mov rsi, [rsp + 24]",
                    "call {choose}",
                    "mov rdi, [rsp]",
                    "mov rsi, [rsp + 8]",
                    "add rsp, 24",
                    ".cfi_def_cfa_offset 8",
                    "jmp rax",
                    ".cfi_endproc",
                    choose = sym $choose,
                );
                #[cfg(target_arch = "aarch64")]
                std::arch::naked_asm!(
                    ".cfi_startproc",
                    "stp x29, x30, [sp, #-32]!",
                    ".cfi_def_cfa_offset 32",
                    ".cfi_offset x29, -32",
                    ".cfi_offset x30, -24",
                    "mov x29, sp",
                    "stp x0, x1, [sp, #16]",
                    "mov x1, x30",
                    "bl {choose}",
                    "mov x16, x0",
                    "ldp x0, x1, [sp, #16]",
                    "ldp x29, x30, [sp], #32",
                    ".cfi_def_cfa_offset 0",
                    ".cfi_restore x29",
                    ".cfi_restore x30",
                    "br x16",
                    ".cfi_endproc",
                    choose = sym $choose,
                );
            }
            // SAFETY: it passes the arguments on untouched, to a function of the same signature.
            unsafe { Hook::new($name, jump as *const ()) }
        };
    };
}

jumping_hook!(DLOPEN, c"dlopen", choose_dlopen);
jumping_hook!(DLSYM, c"dlsym", choose_dlsym);

type Dlopen = unsafe extern "C-unwind" fn(*const c_char, c_int) -> *mut c_void;

/// A module is hooked as soon as `dlopen` has loaded it. But where that searches its caller's own folders, no
/// frame of ours may come between them, and the module is hooked at the next `dlsym` or `dlopen`.
unsafe extern "C" fn choose_dlopen(file: *const c_char, caller: usize) -> Dlopen {
    catch_up();
    // SAFETY: this is the program's argument, and the type is that of `dlopen`.
    unsafe {
        match file.is_null() || search_depends_on(caller, CStr::from_ptr(file).to_bytes()) {
            true => DLOPEN.real(),
            false => open_and_hook,
        }
    }
}

/// Whether `dlopen` might find another `file` for the code at `caller` than for ours.
fn search_depends_on(caller: usize, file: &[u8]) -> bool {
    const DT_RPATH: u64 = 15;
    const DT_RUNPATH: u64 = 29;
    // `$ORIGIN` is the caller's folder.
    let mut depends = file.contains(&b'$') || !is_own_process();
    if !depends && !file.contains(&b'/') {
        each_dynamic(|module| {
            // A `RUNPATH` holds for its module alone, and an `RPATH` also for those that the module has loaded.
            let is_a_caller = module.holds(caller) || module.holds(own_address());
            depends |= module.value(DT_RPATH).is_some() || is_a_caller && module.value(DT_RUNPATH).is_some();
        });
    }
    depends
}

unsafe extern "C-unwind" fn open_and_hook(file: *const c_char, flags: c_int) -> *mut c_void {
    // SAFETY: these are the program's own arguments.
    let handle = unsafe { DLOPEN.real::<Dlopen>()(file, flags) };
    // After a failure, any further call of the loader would clear the program's `dlerror`.
    if !handle.is_null() {
        catch_up();
    }
    handle
}

extern "C" fn choose_dlsym() -> usize {
    catch_up();
    DLSYM.real.load(Acquire)
}

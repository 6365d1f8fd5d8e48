//! Walks a stack by the modules' unwind tables, which needs no frame pointers.
//!
//! It never reads memory that may go away: a library that can be unloaded has its tables copied, and
//! the stack is read through the caller's own function.

use std::borrow::Cow;
use std::ops::{ControlFlow, Deref, Range};
use std::sync::{Arc, Mutex, Weak};

use framehop::{ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Unwinder as _};
use rustc_hash::FxHashMap;
use trace_format::Module;

use super::interner::describe;
use super::module_kind::ModuleKind;
use crate::settings::MAX_FRAMES;
use crate::sys::loader::{self, Loaded};
use crate::sys::lock;
use crate::sys::stack::Registers;

/// A section of a module, which the unwinder and [`Code`] share.
#[derive(Clone, Default)]
struct Bytes(Arc<Cow<'static, [u8]>>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// How a walk has come to a frame.
#[derive(Clone, Copy)]
pub struct Step {
    /// The frame's return address; for the first of a sample, one past its instruction.
    pub address: u64,
    /// The frame's stack pointer.
    pub stack: u64,
    /// The frame pointer before the step and after it.
    pub frame_before: u64,
    pub frame_after: u64,
    /// The frame's stack pointer, if the frame before had aligned its own anew and saved this one.
    pub realigned_from: Option<u64>,
}

/// A module that a walk has met.
pub struct Code {
    pub loaded: Loaded,
    pub described: Module,
    pub kind: ModuleKind,
    /// Whether it is MPI, or a library that MPI moves data with.
    pub serves_mpi: bool,
    /// Whether it is the C library or the loader.
    pub starts_threads: bool,
    /// Whether it is that, or another part of the runtime of C, C++ or Fortran.
    pub is_runtime: bool,
    /// Whether it is an OpenMP runtime.
    pub is_openmp: bool,
    tables: framehop::Module<Bytes>,
    /// Its `.eh_frame_hdr` and `.eh_frame`, with their addresses as the module counts them.
    sections: Option<[(Range<u64>, Bytes); 2]>,
}

type Section<'a> = gimli::EndianSlice<'a, gimli::NativeEndian>;

/// The unwind rules of one function.
struct Rules<'a> {
    entry: gimli::FrameDescriptionEntry<Section<'a>>,
    frames: gimli::EhFrame<Section<'a>>,
    bases: gimli::BaseAddresses,
}

impl Code {
    fn rules_at(&self, address: u64) -> Option<Rules<'_>> {
        use gimli::{NativeEndian, UnwindSection};
        let [(index_at, index), (frames_at, frames)] = self.sections.as_ref()?;
        let bases =
            gimli::BaseAddresses::default().set_eh_frame_hdr(index_at.start).set_eh_frame(frames_at.start);
        let (frames, address) =
            (gimli::EhFrame::new(frames, NativeEndian), address - self.loaded.bias() as u64);
        let index = gimli::EhFrameHdr::new(index, NativeEndian).parse(&bases, 8).ok()?;
        let entry =
            index.table()?.fde_for_address(&frames, &bases, address, gimli::EhFrame::cie_from_offset).ok()?;
        Some(Rules { entry, frames, bases })
    }

    /// The start of the function with an instruction at `address`.
    pub fn function_start(&self, address: u64) -> Option<u64> {
        Some(self.rules_at(address)?.entry.initial_address() + self.loaded.bias() as u64)
    }

    /// Where the frame of the instruction at `address` has saved its caller's stack pointer, as a distance from
    /// its frame pointer, if it has.
    ///
    /// GCC does that to align a frame for wide vectors. Its rule reads memory, which framehop cannot do: that
    /// follows the frame pointer instead, and so finds the return address but not the caller's stack.
    fn saved_stack_pointer(&self, address: u64) -> Option<i64> {
        use gimli::{CfaRule, Operation, X86_64};
        let Rules { entry, frames, bases } = self.rules_at(address)?;
        let address = address - self.loaded.bias() as u64;
        let mut context = gimli::UnwindContext::new();
        let row = entry.unwind_info_for_address(&frames, &bases, &mut context, address).ok()?;
        let CfaRule::Expression(rule) = row.cfa() else { return None };
        let mut steps = rule.get(&frames).ok()?.operations(entry.cie().encoding());
        match [steps.next().ok()?, steps.next().ok()?, steps.next().ok()?] {
            [
                Some(Operation::RegisterOffset { register: X86_64::RBP, offset, .. }),
                Some(Operation::Deref { .. }),
                None,
            ] => Some(offset),
            _ => None,
        }
    }
}

/// One walker's knowledge of the modules.
#[derive(Default)]
pub struct Unwinder {
    rules: framehop::UnwinderNative<Bytes, MayAllocateDuringUnwind>,
    cache: framehop::CacheNative<MayAllocateDuringUnwind>,
    /// The modules with the addresses of their instructions.
    known: Vec<(Range<u64>, Arc<Code>)>,
    /// What [`Code::saved_stack_pointer`] has said of each address.
    saved_stack_pointers: FxHashMap<u64, Option<i64>>,
    /// Whether any of the modules can be unloaded.
    has_plug_ins: bool,
    unloads: u64,
    /// Whether libraries were forgotten since the last [`refresh`](Self::refresh). A walk may do that too.
    has_forgotten: bool,
}

impl Unwinder {
    /// Forgets the libraries that may have been unloaded, and says whether any have gone since the last time.
    #[inline]
    pub fn refresh(&mut self) -> bool {
        self.forget_unloaded();
        std::mem::take(&mut self.has_forgotten)
    }

    #[inline]
    fn forget_unloaded(&mut self) {
        if !self.has_plug_ins || loader::unloads() == self.unloads {
            return;
        }
        for (span, _) in self.known.extract_if(.., |(_, code)| !code.loaded.is_permanent()) {
            self.rules.remove_module(span.start);
        }
        self.saved_stack_pointers.clear();
        self.has_plug_ins = false;
        self.has_forgotten = true;
    }

    /// The module with an instruction at `address`.
    pub fn code_at(&mut self, address: u64) -> Option<&Code> {
        let place = self.find(address).or_else(|| self.learn(address))?;
        Some(&self.known[place].1)
    }

    /// Gives `visit` each frame with its module, innermost first, until it has had enough or a frame is in
    /// no module. Says whether the walk came to the stack's end. The first frame is about to run an instruction.
    pub fn walk(
        &mut self,
        registers: Registers,
        read: impl Fn(u64) -> Option<u64>,
        visit: impl FnMut(Step, Option<&Code>) -> ControlFlow<()>,
    ) -> bool {
        self.walk_from(FrameAddress::InstructionPointer(registers.instruction), registers, read, visit)
    }

    /// The same where the first frame is in a call.
    pub fn walk_from_call(
        &mut self,
        registers: Registers,
        read: impl Fn(u64) -> Option<u64>,
        visit: impl FnMut(Step, Option<&Code>) -> ControlFlow<()>,
    ) -> bool {
        let start = FrameAddress::from_return_address(registers.instruction);
        start.is_some_and(|start| self.walk_from(start, registers, read, visit))
    }

    fn walk_from(
        &mut self,
        mut address: FrameAddress,
        start: Registers,
        read: impl Fn(u64) -> Option<u64>,
        mut visit: impl FnMut(Step, Option<&Code>) -> ControlFlow<()>,
    ) -> bool {
        let (mut registers, mut place) = (native(start), Some(0));
        let (mut frame_before, mut realigned_from) = (start.frame, None);
        // Wrong tables could lead round in a circle.
        for _ in 0..4 * MAX_FRAMES {
            let inside = address.address_for_lookup();
            let is_there =
                |&place: &usize| self.known.get(place).is_some_and(|known| known.0.contains(&inside));
            place = place.filter(is_there).or_else(|| self.find(inside)).or_else(|| self.learn(inside));
            let frame_after = frame_pointer(&registers);
            let step = Step {
                address: inside.wrapping_add(1),
                stack: registers.sp(),
                frame_before,
                frame_after,
                realigned_from,
            };
            if visit(step, place.map(|place| &*self.known[place].1)).is_break() || place.is_none() {
                break;
            }
            frame_before = frame_after;
            // Where a read fails, framehop would keep a wrong rule for a large frame, and spoil all later walks.
            let (stack, mut is_cut) = (registers.sp(), false);
            let mut read_or_cut = |at| {
                let word = read(at);
                is_cut |= word.is_none() && at >= stack;
                word.or(is_cut.then_some(0)).ok_or(())
            };
            match self.rules.unwind_frame(address, &mut registers, &mut self.cache, &mut read_or_cut) {
                _ if is_cut => break,
                Ok(next) => match next.and_then(FrameAddress::from_return_address) {
                    Some(next) => address = next,
                    None => return true,
                },
                Err(_) => break,
            }
            let (code, may_be_realigned) =
                (place.map(|place| &self.known[place].1), is_aligned_for_vectors(frame_before, &registers));
            realigned_from = code.filter(|_| may_be_realigned).and_then(|code| {
                let saved = self
                    .saved_stack_pointers
                    .entry(inside)
                    .or_insert_with(|| code.saved_stack_pointer(inside));
                read(frame_before.wrapping_add_signed((*saved)?))
            });
            realigned_from.inspect(|&stack| registers.set_sp(stack));
        }
        false
    }

    #[inline]
    fn find(&self, address: u64) -> Option<usize> {
        self.known.iter().position(|known| known.0.contains(&address))
    }

    #[cold]
    fn learn(&mut self, address: u64) -> Option<usize> {
        self.forget_unloaded();
        let unloads = loader::unloads();
        let code = shared_code_at(address as usize)?;
        self.rules.add_module(code.tables.clone());
        if !code.loaded.is_permanent() && !std::mem::replace(&mut self.has_plug_ins, true) {
            self.unloads = unloads;
        }
        self.known.push((code.tables.avma_range(), code));
        Some(self.known.len() - 1)
    }
}

#[cfg(target_arch = "x86_64")]
fn native(registers: Registers) -> framehop::UnwindRegsNative {
    framehop::UnwindRegsNative::new(registers.instruction, registers.stack, registers.frame)
}

/// Return addresses may carry a signature in their upper bits.
#[cfg(target_arch = "aarch64")]
fn native(registers: Registers) -> framehop::UnwindRegsNative {
    let mask = framehop::aarch64::PtrAuthMask::from_max_known_address(registers.stack);
    framehop::UnwindRegsNative::new_with_ptr_auth_mask(mask, registers.link, registers.stack, registers.frame)
}

fn frame_pointer(registers: &framehop::UnwindRegsNative) -> u64 {
    #[cfg(target_arch = "x86_64")]
    return registers.bp();
    #[cfg(target_arch = "aarch64")]
    return registers.fp();
}

/// Whether a step has followed the `frame` pointer, to a stack pointer that may have been aligned anew.
fn is_aligned_for_vectors(frame: u64, after: &framehop::UnwindRegsNative) -> bool {
    cfg!(target_arch = "x86_64") && after.sp() == frame.wrapping_add(16) && after.sp().is_multiple_of(16)
}

/// The module with an instruction at `address`. Threads share it, and with it any copy of its tables.
fn shared_code_at(address: usize) -> Option<Arc<Code>> {
    static SHARED: Mutex<Vec<(u64, Weak<Code>)>> = Mutex::new(Vec::new());
    let (unloads, loaded) = (loader::unloads(), loader::module_at(address)?);
    let span = loaded.instructions().filter(|span| span.contains(&address))?;
    let span = span.start as u64..span.end as u64;
    let is_it = |(seen, code): &(u64, Weak<Code>)| {
        code.upgrade().filter(|code| *seen == unloads && code.tables.avma_range() == span)
    };
    if let Some(code) = lock(&SHARED).iter().find_map(is_it) {
        return Some(code);
    }
    let sections = loaded.unwind_tables().map(|both| both.map(|(place, bytes)| (place, Bytes(bytes.into()))));
    let explicit = sections.clone().map(|[index, frames]| ExplicitModuleSectionInfo {
        eh_frame_hdr_svma: Some(index.0),
        eh_frame_hdr: Some(index.1),
        eh_frame_svma: Some(frames.0),
        eh_frame: Some(frames.1),
        ..Default::default()
    });
    let tables =
        framehop::Module::new(String::new(), span, loaded.bias() as u64, explicit.unwrap_or_default());
    let (kind, name) = (ModuleKind::of(&loaded), loaded.file_name());
    let is_one_of = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let serves_mpi = super::module_kind::serves_mpi(&loaded);
    let starts_threads = is_one_of(&["libc.so", "libpthread.so", "ld-linux"]);
    let runtimes = ["libm.so", "libgcc_s", "libstdc++", "libc++", "libgfortran", "libifcore", "linux-vdso"];
    let is_runtime = starts_threads || is_one_of(&runtimes);
    let is_openmp = is_one_of(&["libgomp.", "libgomp-", "libomp.", "libomp-", "libiomp5"]);
    let described = describe(&loaded, address);
    let code = Arc::new(Code {
        kind,
        serves_mpi,
        starts_threads,
        is_runtime,
        is_openmp,
        described,
        loaded,
        tables,
        sections,
    });
    let mut shared = lock(&SHARED);
    shared.retain(|(_, code)| code.strong_count() > 0);
    shared.push((unloads, Arc::downgrade(&code)));
    Some(code)
}

//! Walks a stack by the modules' unwind tables, which needs no frame pointers.
//!
//! It never reads memory that may go away: a library that can be unloaded has its tables copied
//! while the loader holds it in place, and the stack is read through the caller's own function.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use framehop::{ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Unwinder as _};
use trace_format::Module;

use crate::loader::{self, Loaded};
use crate::sites::{self, Role};

type Bytes = Cow<'static, [u8]>;

/// The registers that a walk starts from.
#[derive(Clone, Copy, Default)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    pub frame: u64,
    #[cfg_attr(target_arch = "x86_64", allow(dead_code))]
    pub link: u64,
}

impl Registers {
    /// Those of the calling function, which must not return before the walk has ended.
    #[inline(always)]
    pub fn here() -> Self {
        let (instruction, stack, frame, link): (u64, u64, u64, u64);
        // SAFETY: this only copies registers. The outputs are named, so none is one of those read.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", "xor esi, esi",
                out("rax") instruction, out("rcx") stack, out("rdx") frame, out("rsi") link, options(nomem));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("adr x9, .", "mov x10, sp", "mov x11, x29", "mov x12, x30",
                out("x9") instruction, out("x10") stack, out("x11") frame, out("x12") link, options(nomem));
        }
        Self { instruction, stack, frame, link }
    }

    #[cfg(target_arch = "x86_64")]
    fn native(self) -> framehop::UnwindRegsNative {
        framehop::UnwindRegsNative::new(self.instruction, self.stack, self.frame)
    }

    /// Return addresses may carry a signature in their upper bits.
    #[cfg(target_arch = "aarch64")]
    fn native(self) -> framehop::UnwindRegsNative {
        let mask = framehop::aarch64::PtrAuthMask::from_max_known_address(self.stack);
        framehop::UnwindRegsNative::new_with_ptr_auth_mask(mask, self.link, self.stack, self.frame)
    }
}

/// Where the calling thread's stack lies; empty if that is unknown.
pub fn stack_bounds() -> Range<u64> {
    let (mut attributes, mut start, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they are filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start as u64..start as u64 + size as u64
}

/// A module that a walk has met.
pub struct Code {
    pub loaded: Loaded,
    pub described: Module,
    pub role: Role,
    /// Whether it is MPI, or a library that MPI moves data with.
    pub serves_mpi: bool,
    tables: framehop::Module<Bytes>,
}

/// One walker's knowledge of the modules.
#[derive(Default)]
pub struct Unwinder {
    rules: framehop::UnwinderNative<Bytes, MayAllocateDuringUnwind>,
    cache: framehop::CacheNative<MayAllocateDuringUnwind>,
    /// The modules with the addresses of their instructions.
    known: Vec<(Range<u64>, Arc<Code>)>,
    /// Whether any of them can be unloaded.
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
        for (span, _) in self.known.extract_if(.., |(_, code)| !code.loaded.permanent) {
            self.rules.remove_module(span.start);
        }
        self.has_plug_ins = false;
        self.has_forgotten = true;
    }

    /// Gives `visit` each frame's address and module, innermost first, until it has had enough or an
    /// address is in no module. Says whether the walk came to the stack's end.
    #[inline]
    pub fn walk(
        &mut self,
        registers: Registers,
        read: impl Fn(u64) -> Option<u64>,
        mut visit: impl FnMut(u64, &Arc<Code>) -> ControlFlow<()>,
    ) -> bool {
        let (mut address, mut registers) =
            (FrameAddress::InstructionPointer(registers.instruction), registers.native());
        let (mut read, mut place) = (|at| read(at).ok_or(()), 0);
        // Wrong tables could lead round in a circle.
        for _ in 0..4 * super::settings::MAX_FRAMES {
            let inside = address.address_for_lookup();
            if !self.known.get(place).is_some_and(|known| known.0.contains(&inside)) {
                let Some(found) = self.find(inside).or_else(|| self.learn(inside)) else { break };
                place = found;
            }
            if visit(inside + 1, &self.known[place].1).is_break() {
                break;
            }
            let before = registers;
            let step = self.rules.unwind_frame(address, &mut registers, &mut self.cache, &mut read);
            undo_realignment(before, &mut registers, |at| read(at).ok());
            match step {
                Ok(next) => match next.and_then(FrameAddress::from_return_address) {
                    Some(next) => address = next,
                    None => return true,
                },
                Err(_) => break,
            }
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
        let code = code_at(address as usize)?;
        self.rules.add_module(code.tables.clone());
        if !code.loaded.permanent && !std::mem::replace(&mut self.has_plug_ins, true) {
            self.unloads = unloads;
        }
        self.known.push((code.tables.avma_range(), code));
        Some(self.known.len() - 1)
    }
}

/// GCC aligns a frame for wide vectors by copying the return address, and keeps the caller's stack
/// pointer among the registers that it saves. Its rule for that reads memory, which framehop cannot
/// do: it follows the frame pointer instead, and so stops at the copy.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn undo_realignment(
    before: framehop::UnwindRegsNative,
    after: &mut framehop::UnwindRegsNative,
    mut read: impl FnMut(u64) -> Option<u64>,
) {
    const WIDEST_ALIGNMENT: u64 = 128;
    let (stack, address) = (after.sp(), after.ip());
    if stack == before.bp().wrapping_add(16) && stack.is_multiple_of(32) {
        let original = (1..=6).find_map(|saved| {
            let original = read(before.bp().wrapping_sub(8 * saved))?;
            let is_near = (stack + 8..=stack + 8 + WIDEST_ALIGNMENT).contains(&original);
            (is_near && read(original - 8) == Some(address)).then_some(original)
        });
        after.set_sp(original.unwrap_or(stack));
    }
}

#[cfg(target_arch = "aarch64")]
fn undo_realignment<R>(_: R, _: &mut R, _: impl FnMut(u64) -> Option<u64>) {}

/// The module with an instruction at `address`. Threads share it, and with it any copy of its tables.
fn code_at(address: usize) -> Option<Arc<Code>> {
    static SHARED: Mutex<Vec<(u64, Weak<Code>)>> = Mutex::new(Vec::new());
    let (unloads, loaded) = (loader::unloads(), loader::module_at(address)?);
    let executable = loaded
        .segments
        .iter()
        .filter(|segment| loader::is_load(segment) && segment.p_flags & libc::PF_X != 0);
    let spans = executable.map(|segment| loader::span(loaded.bias, segment));
    let span =
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).filter(|span| span.contains(&address))?;
    let shared = || SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    let is_it = |(seen, code): &(u64, Weak<Code>)| {
        code.upgrade().filter(|code| *seen == unloads && code.tables.avma_range().start == span.start as u64)
    };
    if let Some(code) = shared().iter().find_map(is_it) {
        return Some(code);
    }
    let mut sections = None;
    loader::visit(|info| {
        if info.dlpi_addr as usize != loaded.bias || info.dlpi_subs != unloads {
            return ControlFlow::Continue(());
        }
        sections = unwind_sections(&loaded);
        ControlFlow::Break(())
    });
    let span = span.start as u64..span.end as u64;
    let tables = framehop::Module::new(String::new(), span, loaded.bias as u64, sections.unwrap_or_default());
    let (role, name) = (Role::of(&loaded), loaded.file_name());
    let transports = ["libopen-pal", "libfabric", "libucp", "libuct", "libucs", "libpsm", "libpmix"];
    let serves_mpi = role == Role::Mpi || transports.iter().any(|start| name.starts_with(start));
    let code =
        Arc::new(Code { role, serves_mpi, described: sites::describe(&loaded, address), loaded, tables });
    let mut shared = shared();
    shared.retain(|(_, code)| code.strong_count() > 0);
    shared.push((unloads, Arc::downgrade(&code)));
    Some(code)
}

/// The `.eh_frame_hdr` and `.eh_frame` of a module, which must stay loaded during this call.
fn unwind_sections(loaded: &Loaded) -> Option<ExplicitModuleSectionInfo<Bytes>> {
    /// `DW_EH_PE_pcrel | DW_EH_PE_sdata4`, which every linker uses for the pointer to `.eh_frame`.
    const RELATIVE_32: u8 = 0x1B;
    // The memory from `start` to the end of its segment, or `limit` bytes of it.
    let section = |start: usize, limit: usize| {
        let readable = loaded
            .segments
            .iter()
            .filter(|segment| loader::is_load(segment) && segment.p_flags & libc::PF_R != 0);
        let segment =
            readable.map(|segment| loader::span(loaded.bias, segment)).find(|span| span.contains(&start))?;
        // SAFETY: it lies within a readable segment, and is borrowed only from a module that stays for good.
        let bytes = unsafe { std::slice::from_raw_parts(start as *const u8, limit.min(segment.end - start)) };
        let own_start = (start - loaded.bias) as u64;
        let bytes: Bytes = if loaded.permanent { bytes.into() } else { bytes.to_vec().into() };
        Some((own_start..own_start + bytes.len() as u64, bytes))
    };
    let index = loader::span(
        loaded.bias,
        loaded.segments.iter().find(|segment| segment.p_type == libc::PT_GNU_EH_FRAME)?,
    );
    let (index_place, index_bytes) = section(index.start, index.len())?;
    let &[1, RELATIVE_32, _, _, a, b, c, d, ..] = &index_bytes[..] else { return None };
    let frames = (index.start + 4).wrapping_add_signed(i32::from_ne_bytes([a, b, c, d]) as isize);
    let (frames_place, frames_bytes) = section(frames, usize::MAX)?;
    Some(ExplicitModuleSectionInfo {
        eh_frame_hdr_svma: Some(index_place),
        eh_frame_hdr: Some(index_bytes),
        eh_frame_svma: Some(frames_place),
        eh_frame: Some(frames_bytes),
        ..Default::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[inline(never)]
    fn frames_below(depth: usize) -> (usize, bool) {
        if depth > 0 {
            return std::hint::black_box(frames_below(std::hint::black_box(depth - 1)));
        }
        let (registers, top, mut count) = (Registers::here(), stack_bounds().end, 0);
        let read = |at| {
            // SAFETY: this is within our own stack.
            (registers.stack..top - 7).contains(&at).then(|| unsafe { (at as *const u64).read_unaligned() })
        };
        let whole = Unwinder::default().walk(registers, read, |_, _| {
            count += 1;
            ControlFlow::Continue(())
        });
        (count, whole)
    }

    #[test]
    fn each_call_adds_a_frame_and_the_walk_finds_the_end() {
        let (shallow, deep) = (frames_below(0), frames_below(20));
        assert_eq!((deep.0 - shallow.0, shallow.1, deep.1), (20, true, true));
    }
}

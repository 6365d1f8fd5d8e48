//! Finds the frames of a sample, and whether it is of computation.
//!
//! A sample has a copy of only the top of its stack. The rest is read from the stack as it is now, a moment later,
//! and counts if each frame there has called the function before it. Otherwise the sample is joined to the
//! callers that its outermost function was last seen to have at the same stack pointer.

use std::cell::Cell;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use trace_format::SiteId;

use crate::sites::ModuleKind;
use crate::sites::unwinder::{Code, Unwinder};
use crate::sys::machine;
use crate::sys::own_memory::Snapshot;
use crate::sys::sample::Taken;
use crate::sys::stack::Registers;
use crate::sys::stack_mark::Mark;

/// Past so many lists of callers, all are forgotten.
const MOST_KNOWN: usize = 4096;

/// Whose code a frame is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Program,
    CLibrary,
    Interpreter,
    OpenMp,
    Mpi,
    Tracer,
}

impl Owner {
    fn of(code: &Code) -> Self {
        match code.kind {
            ModuleKind::Tracer => Self::Tracer,
            ModuleKind::Python => Self::Interpreter,
            _ if code.serves_mpi => Self::Mpi,
            _ if code.is_openmp => Self::OpenMp,
            _ if code.is_runtime => Self::CLibrary,
            _ => Self::Program,
        }
    }
}

#[derive(Clone, Copy)]
struct Frame {
    address: u64,
    stack: u64,
    owner: Owner,
    /// Our frames have one where they run a parallel region's body or a task.
    mark: Option<Mark>,
}

/// Where a sample's native frames hang.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// The start of the thread.
    Start,
    /// The walk has lost its way.
    Unknown,
    /// The path that has opened this parallel region.
    Region(SiteId),
    /// The thread's lines of Python.
    Interpreter,
}

/// Frames, innermost first.
#[derive(Clone)]
struct Walk {
    frames: Vec<Frame>,
    root: Root,
}

/// A sample of computation.
pub struct Stack {
    /// The return addresses, innermost first.
    pub addresses: Vec<u64>,
    pub root: Root,
}

/// Walks one thread's samples.
#[derive(Default)]
pub struct Walker {
    /// The callers of a function at a stack pointer, and the snapshot in which they were last looked for.
    known: FxHashMap<(u64, u64), (Option<Walk>, u64)>,
}

impl Walker {
    /// Another library may now lie where an unloaded one was.
    pub fn forget_addresses(&mut self) {
        self.known.clear();
    }

    /// The stack of a sample, unless its thread was in MPI, or idle in OpenMP's runtime. It ends at the
    /// interpreter if the thread `has_lines` of Python.
    pub fn stack(
        &mut self,
        taken: &Taken<'_>,
        unwinder: &mut Unwinder,
        memory: &Snapshot,
        has_lines: &dyn Fn() -> bool,
    ) -> Option<Stack> {
        let is_cut = Cell::new(false);
        let copied = |at: u64| {
            let offset = usize::try_from(at.checked_sub(taken.registers.stack)?).ok()?;
            let word = taken.stack.get(offset..).and_then(<[u8]>::first_chunk);
            is_cut.set(word.is_none());
            word.map(|&word| u64::from_ne_bytes(word))
        };
        let mut walk = Walk::of(taken.registers, unwinder, has_lines, copied);
        if let (Root::Unknown, true, Some(last)) = (walk.root, is_cut.get(), walk.frames.last())
            && let Some(function) = function_at(last.address, unwinder)
        {
            let (key, count) = ((function, last.stack), walk.frames.len());
            if self.known.get(&key).is_none_or(|(_, seen)| *seen != memory.number()) {
                let mut now = Walk::of(taken.registers, unwinder, has_lines, |at| {
                    copied(at).or_else(|| memory.word(at))
                });
                let is_sound = now.root != Root::Unknown
                    && now.frames.len() > count
                    && holds_together(&now.frames[count - 1..], unwinder, memory);
                now.frames.drain(..count.min(now.frames.len()));
                self.remember(key, is_sound.then_some(now), memory.number());
            }
            if let Some((Some(callers), _)) = self.known.get(&key) {
                walk.frames.extend(&callers.frames);
                walk.root = callers.root;
            }
        }
        let is_shown = |frame: &&Frame| !matches!(frame.owner, Owner::Tracer | Owner::OpenMp);
        let addresses = || walk.frames.iter().filter(is_shown).map(|frame| frame.address).collect();
        walk.is_computation().then(|| Stack { addresses: addresses(), root: walk.root })
    }

    fn remember(&mut self, key: (u64, u64), callers: Option<Walk>, snapshot: u64) {
        if self.known.len() == MOST_KNOWN {
            self.known.clear();
        }
        let earlier = self.known.remove(&key).and_then(|(callers, _)| callers);
        self.known.insert(key, (callers.or(earlier), snapshot));
    }
}

impl Walk {
    fn of(
        registers: Registers,
        unwinder: &mut Unwinder,
        has_lines: &dyn Fn() -> bool,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Self {
        let (mut frames, mut root) = (Vec::<Frame>::new(), Root::Unknown);
        let has_ended = unwinder.walk(registers, &read, |step, code| {
            if let Some(ours) = frames.last_mut().filter(|frame| frame.owner == Owner::Tracer) {
                ours.mark = Mark::find(ours.stack..step.stack, &read);
                if let Some(region) =
                    ours.mark.map(|mark| SiteId(mark.value)).filter(|&it| it != SiteId::NONE)
                {
                    root = Root::Region(region);
                    return ControlFlow::Break(());
                }
            }
            let Some(owner) = code.map(Owner::of) else { return ControlFlow::Break(()) };
            if owner == Owner::Interpreter && has_lines() {
                root = Root::Interpreter;
                return ControlFlow::Break(());
            }
            frames.push(Frame { address: step.address, stack: step.stack, owner, mark: None });
            match is_in_call(&frames) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        });
        Self { frames, root: if has_ended { Root::Start } else { root } }
    }

    fn is_computation(&self) -> bool {
        let owners = || self.frames.iter().map(|frame| frame.owner);
        let beyond_c = || owners().filter(|&owner| owner != Owner::CLibrary);
        let is_idle = beyond_c().next() == Some(Owner::OpenMp);
        // Every recorded call passes through us. `MPI_Wtime` and its like do not, and are computation.
        let is_mpis = owners().any(|owner| owner == Owner::Mpi)
            && (self.root == Root::Unknown
                || self.root == Root::Start && beyond_c().all(|it| it == Owner::Mpi));
        let runs = Vec::from_iter(self.frames.chunk_by(|a, b| a.owner == b.owner));
        // Those of our frames that are no wrappers either run the program's code, or have called the runtime.
        let is_wrapper = |at: usize| {
            let is_hook = runs[at].iter().any(|frame| frame.mark.is_some())
                || at > 0 && runs[at - 1][0].owner == Owner::OpenMp;
            runs[at][0].owner == Owner::Tracer && (at == 0 || !is_hook)
        };
        !is_idle && !is_mpis && !is_in_call(&self.frames) && !(0..runs.len()).any(is_wrapper)
    }
}

/// Whether the outermost frame so far is our wrapper of a call of MPI.
fn is_in_call(frames: &[Frame]) -> bool {
    frames.last().is_some_and(|last| last.owner == Owner::Tracer)
        && frames.iter().any(|it| it.owner == Owner::Mpi)
}

/// The start of the function with a return address.
fn function_at(address: u64, unwinder: &mut Unwinder) -> Option<u64> {
    unwinder.code_at(address - 1)?.function_start(address - 1)
}

/// Whether each of these frames can have called the one before it.
fn holds_together(frames: &[Frame], unwinder: &mut Unwinder, memory: &Snapshot) -> bool {
    frames.windows(2).enumerate().all(|(at, pair)| {
        let [callee, caller] = [pair[0], pair[1]];
        let mut ours = frames[at + 1..].iter().take_while(|frame| frame.owner == Owner::Tracer);
        let called = match (callee.owner, caller.owner) {
            (Owner::Tracer, _) | (Owner::OpenMp, Owner::Tracer) => None,
            // A mark that is missing has been taken back since.
            (_, Owner::Tracer) => Some(ours.find_map(|frame| frame.mark).map_or(0, |mark| mark.callee)),
            // The runtimes are full of tail calls, which leave no frame.
            (Owner::CLibrary | Owner::OpenMp, _) => None,
            _ => machine::named_callee(caller.address, memory),
        };
        called.is_none_or(|called| Some(called) == function_at(callee.address, unwinder))
    })
}

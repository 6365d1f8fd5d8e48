//! Walks the stack of another thread, also through signal handlers and from a wild jump.

use std::ops::ControlFlow;

use crate::sites::ModuleKind;
use crate::sites::unwinder::Unwinder;
use crate::sys::fork_guard::NoFork;
use crate::sys::own_memory::OwnMemory;
use crate::sys::stack::Registers;
use crate::sys::{loader, machine};

/// So much of a stack is searched for a frame pointer that is not known.
const SEARCHED_BYTES: usize = 256 << 10;
/// So many of the possible frame pointers are tried.
const TRIED: usize = 16;
/// The most handlers that a walk goes through.
const NESTED_HANDLERS: usize = 8;

/// Where a walk begins.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    pub registers: Registers,
    /// The top of the stack as it was with those registers. The outer frames are read as they are now.
    pub copy: &'a [u8],
}

impl Start<'_> {
    /// For a thread that stands still.
    pub fn at(registers: Registers) -> Self {
        Self { registers, copy: &[] }
    }
}

/// One frame.
#[derive(Clone, Copy)]
pub struct Visited {
    /// Its return address, or one past the instruction at which it was interrupted.
    pub address: u64,
    pub kind: ModuleKind,
    /// Whether it is MPI's, or that of a library that MPI moves data with.
    pub serves_mpi: bool,
    /// Whether it belongs to the runtime of C, C++ or Fortran.
    pub is_runtime: bool,
    pub is_openmp: bool,
    /// Whether the frames before it are those of a signal handler.
    follows_handler: bool,
}

/// The frames of a stack, innermost first.
#[derive(Default)]
pub struct Walk {
    pub frames: Vec<Visited>,
    /// Whether it has come to the stack's end.
    pub is_whole: bool,
}

impl Walk {
    /// Drops the frames of a handler, which has only passed on the signal that brought it about.
    pub fn leave_handlers(&mut self) {
        self.frames.drain(..self.frames.iter().position(|frame| frame.follows_handler).unwrap_or(0));
    }

    /// Drops the innermost frames, which are those of a hook of ours.
    pub fn leave_tracer(&mut self) {
        self.frames.drain(..self.frames.iter().take_while(|frame| frame.kind == ModuleKind::Tracer).count());
    }
}

/// Whether the outermost `frames` are a thread's first: its entry point, and then the C library. A walk also
/// ends at a frame pointer that is zero, which may be in the first function outside that library.
fn ends_in_start_up(frames: &[Visited]) -> bool {
    matches!(frames, [inner @ .., second, _] if second.is_runtime && inner.iter().any(|it| !it.is_runtime))
}

pub struct Walker {
    pub unwinder: Unwinder,
    pub memory: OwnMemory,
    _no_fork: NoFork,
}

impl Walker {
    pub fn new() -> Option<Self> {
        Some(Self { _no_fork: NoFork::begin()?, unwinder: Unwinder::default(), memory: OwnMemory::open()? })
    }

    pub fn walk(&mut self, start: Start<'_>) -> Walk {
        let Self { unwinder, memory, .. } = self;
        let read = |at: u64| {
            let copied =
                at.checked_sub(start.registers.stack).and_then(|offset| start.copy.get(offset as usize..));
            copied
                .and_then(<[u8]>::first_chunk)
                .map(|&word| u64::from_ne_bytes(word))
                .or_else(|| memory.word(at))
        };
        let (mut walk, mut next) = (Walk::default(), Some(start.registers));
        for handlers in 0..NESTED_HANDLERS {
            let Some(mut registers) = next.take() else { break };
            if unwinder.code_at(registers.instruction).is_none() {
                // A call through a wrong pointer, or into generated code, leaves only its return address.
                registers = machine::before_call(registers, memory).unwrap_or(registers);
            }
            let first = walk.frames.len();
            let has_ended = unwinder.walk(registers, read, |step, code| {
                next = machine::interrupted(step.address, step.stack, memory);
                let Some(code) = code.filter(|_| next.is_none()) else { return ControlFlow::Break(()) };
                walk.frames.push(Visited {
                    address: step.address,
                    kind: code.kind,
                    serves_mpi: code.serves_mpi,
                    is_runtime: code.is_runtime,
                    is_openmp: code.is_openmp,
                    follows_handler: handlers > 0 && walk.frames.len() == first,
                });
                ControlFlow::Continue(())
            });
            walk.is_whole = has_ended && ends_in_start_up(&walk.frames);
        }
        walk
    }

    /// The same for a thread that sleeps, of which the kernel shows only the stack pointer and the instruction.
    ///
    /// A function that keeps a frame pointer has it just below its return address. So where the walk ends at
    /// such a function, the stack is searched for the return address of a call of it.
    pub fn walk_without_frame_pointer(&mut self, registers: Registers) -> Walk {
        let partial = self.walk(Start::at(registers));
        let Some(last) = partial.frames.last().filter(|_| !partial.is_whole) else { return partial };
        let stack = self.memory.bytes(registers.stack, SEARCHED_BYTES);
        let whole =
            self.frame_pointers(last.address, registers.stack, &stack).into_iter().find_map(|frame| {
                let walk = self.walk(Start { registers: Registers { frame, ..registers }, copy: &stack });
                walk.is_whole.then_some(walk)
            });
        whole.unwrap_or(partial)
    }

    /// The places in a `stack`, copied from `top`, that the frame pointer of the function at `address` may
    /// point to. Those come first whose call names that function, since old return addresses lie about too.
    fn frame_pointers(&mut self, address: u64, top: u64, stack: &[u8]) -> Vec<u64> {
        let Some(code) = self.unwinder.code_at(address - 1) else { return Vec::new() };
        let (function, module) = (code.function_start(address - 1), code.loaded.clone());
        let modules = Vec::from_iter(loader::modules().iter().filter_map(|it| it.instructions()));
        let (mut certain, mut possible) = (Vec::new(), Vec::new());
        for (at, &word) in (top..).step_by(8).zip(stack.as_chunks().0) {
            let (frame, returns_to) = (at - 8, u64::from_ne_bytes(word));
            if !frame.is_multiple_of(16) || !modules.iter().any(|code| code.contains(&(returns_to as usize)))
            {
                continue;
            }
            match machine::direct_callee(returns_to, &self.memory) {
                callee @ Some(_) if callee == function => certain.push(frame),
                Some(_) if module.holds(returns_to as usize) => {}
                // The call goes through a pointer, or through the table of another module.
                _ => possible.push(frame),
            }
        }
        certain.into_iter().chain(possible).take(TRIED).collect()
    }
}

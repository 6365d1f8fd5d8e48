//! Walks the calling thread's stack for a call path, and notes the words that decide it.

use std::cell::RefCell;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use trace_format::Cut;

use super::footprints::Evidence;
use super::interner::{self, Definer, FrameId, PathId};
use super::interpreted::Language;
use super::module_kind::ModuleKind;
use super::unwinder::{Code, Step, Unwinder};
use crate::sys::stack::{Caller, Registers, Stack, StackWord};

/// Who has made a call.
#[derive(Clone, Copy, Default)]
pub enum Origin {
    Native(PathId),
    /// A program in such a language, through these native frames.
    Interpreted(Language, PathId),
    #[default]
    Mpi,
}

/// One thread's means of walking its stack.
pub struct Walker {
    unwinder: Unwinder,
    stack: Stack,
    most_frames: usize,
    frame_ids: FxHashMap<u64, FrameId>,
    seen: Seen,
}

/// What one walk has seen.
#[derive(Default)]
struct Seen {
    /// The return addresses that belong to the path.
    addresses: Vec<u64>,
    words: Vec<StackWord>,
    /// The word that the frame pointer was last read from, unless it is among `words`.
    frame_pointer: Option<StackWord>,
    /// How many of `words` there were two frames, one frame and no frame ago, and whether each of these
    /// frames is the C library's.
    outermost: [(usize, bool); 3],
    /// The kind of the first frame that is no language binding or other tool.
    first: Option<ModuleKind>,
    language: Option<Language>,
    /// Whether a frame is in a library that may be unloaded.
    has_plug_in: bool,
}

impl Walker {
    pub fn new(most_frames: usize) -> Self {
        let (unwinder, frame_ids, seen) = Default::default();
        Self { unwinder, stack: Stack::of_this_thread(), most_frames, frame_ids, seen }
    }

    /// Says whether a library has been unloaded since the last time.
    pub fn forget_unloaded(&mut self) -> bool {
        let has_forgotten = self.unwinder.refresh();
        if has_forgotten {
            self.frame_ids.clear();
        }
        has_forgotten
    }

    pub fn kind_at(&mut self, address: u64) -> ModuleKind {
        self.unwinder.code_at(address).map_or(ModuleKind::Application, |code| code.kind)
    }

    /// The origin of a call, and what decides it, if only the stack does.
    pub fn walk(
        &mut self,
        caller: Caller,
        callback: usize,
        trace: &mut dyn Definer,
    ) -> (Origin, Option<Evidence<'_>>) {
        if self.kind_at(caller.address - 1) == ModuleKind::Mpi {
            return (Origin::Mpi, Some(Evidence { words: &[], has_plug_in: false }));
        }
        let (most, too_long) = interner::frames_allowed(self.most_frames);
        let is_whole = self.read_stack(caller, most);
        let Seen { addresses, words, first, language, has_plug_in, .. } = &mut self.seen;
        // A callback that has left by a tail call has no frame: the first is that of our trampoline.
        let is_tail_call = *first == Some(ModuleKind::Tracer) && callback != 0;
        if is_tail_call {
            addresses.insert(0, callback as u64 + 1);
        } else if addresses.is_empty() && language.is_none() {
            addresses.push(caller.address);
        }
        let cut =
            if addresses.len() > most { Some(too_long) } else { (!is_whole).then_some(Cut::Unwalkable) };
        let mut frame_id = |&address: &u64| match self.frame_ids.get(&address) {
            Some(&known) => Some(known),
            None => {
                interner::native_frame(address, trace).inspect(|&id| _ = self.frame_ids.insert(address, id))
            }
        };
        let frames: Vec<FrameId> = addresses.iter().take(most).filter_map(&mut frame_id).collect();
        let path = interner::path(&frames, cut);
        let origin = language.map_or(Origin::Native(path), |language| Origin::Interpreted(language, path));
        (origin, (!is_tail_call).then_some(Evidence { words, has_plug_in: *has_plug_in }))
    }

    /// Whether an address is on the thread's own stack, in the frame of a call or further out.
    pub fn is_above(&mut self, caller: Caller, address: u64) -> bool {
        address >= caller.stack && self.stack.reach(caller.frame_pointer_at()) && self.stack.reach(address)
    }

    /// The frame that holds such an address, and the stack pointer of that frame's caller.
    pub fn frame_holding(&mut self, caller: Caller, address: u64) -> Option<(Step, u64)> {
        let read = |at| self.stack.word(at).map(StackWord::value);
        let frame = read(caller.frame_pointer_at())?;
        let registers =
            Registers { instruction: caller.address, stack: caller.stack, frame, link: caller.address };
        let (mut inner, mut end) = (None, None);
        self.unwinder.walk_from_call(registers, read, |step, code| {
            if step.stack > address {
                end = code.map(|_| step.stack);
                return ControlFlow::Break(());
            }
            inner = Some(step);
            ControlFlow::Continue(())
        });
        inner.zip(end)
    }

    /// Fills in `seen` until it has more than `most` frames. Says whether it has all that belong to the path.
    fn read_stack(&mut self, caller: Caller, most: usize) -> bool {
        // The end of a coroutine's stack is unknown, so none of it is read.
        let is_own = self.stack.reach(caller.frame_pointer_at());
        let Self { unwinder, stack, seen, .. } = self;
        seen.restart(stack.word(caller.frame_pointer_at()));
        let frame = seen.frame_pointer.map_or(0, StackWord::value);
        let registers =
            Registers { instruction: caller.address, stack: caller.stack, frame, link: caller.address };
        let reads = RefCell::new(Vec::new());
        let read = |at: u64| {
            let word = stack.word(at).filter(|_| is_own && at >= caller.stack)?;
            reads.borrow_mut().push(word);
            Some(word.value())
        };
        let has_ended = unwinder.walk_from_call(registers, read, |step, code| {
            seen.note_words(step, &reads.borrow());
            reads.borrow_mut().clear();
            code.inspect(|code| seen.note_frame(step.address, code));
            if seen.language.is_some() || seen.addresses.len() > most {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        // A thread begins with two frames, of the C library and of its entry point, which never return.
        let [(needed, _), (_, is_start), _] = seen.outermost;
        if has_ended && is_start {
            seen.words.truncate(needed);
        } else {
            // Whatever has ended the walk may be different the next time.
            seen.words.extend(reads.take());
        }
        has_ended && is_start || seen.language.is_some()
    }
}

impl Seen {
    fn restart(&mut self, frame_pointer: Option<StackWord>) {
        self.addresses.clear();
        self.words.clear();
        (self.frame_pointer, self.outermost) = (frame_pointer, Default::default());
        (self.first, self.language, self.has_plug_in) = (None, None, false);
    }

    /// Keeps those of the words that a step has `read` on which its outcome depends.
    ///
    /// Optimised code keeps anything in the frame pointer's register, such as a loop's counter. So a saved
    /// frame pointer counts only once a step has followed it, to the return address just above.
    fn note_words(&mut self, step: Step, read: &[StackWord]) {
        // On AArch64 a return address may carry a signature in its upper bits.
        let holds = |value: u64| read.iter().find(|word| (word.value() ^ value) << 16 == 0).copied();
        let Some(return_address) = holds(step.address) else { return self.words.extend(read) };
        if return_address.address() == step.frame_before.wrapping_add(8) {
            self.words.extend(self.frame_pointer.take());
        }
        self.words.push(return_address);
        // The caller's stack pointer is itself read from the stack where a frame was aligned anew.
        self.words.extend(step.realigned_from.and_then(holds));
        if let saved @ Some(_) = read.iter().find(|word| word.value() == step.frame_after) {
            self.frame_pointer = saved.copied();
        }
    }

    fn note_frame(&mut self, address: u64, code: &Code) {
        self.outermost = [self.outermost[1], self.outermost[2], (self.words.len(), code.starts_threads)];
        self.has_plug_in |=
            code.kind == ModuleKind::Application && !code.loaded.is_permanent() && !code.serves_mpi;
        let belongs = match code.kind {
            ModuleKind::Binding if code.loaded.file_name().contains("java") => {
                return self.language = Some(Language::Java);
            }
            ModuleKind::Binding | ModuleKind::Tool => return,
            ModuleKind::Python => return self.language = Some(Language::Python),
            ModuleKind::Tracer => false,
            ModuleKind::Application if code.is_openmp => false,
            // A callback that MPI calls without a trampoline may have left by a tail call too.
            ModuleKind::Application | ModuleKind::Mpi => !code.serves_mpi || self.first.is_none(),
        };
        self.first.get_or_insert(code.kind);
        self.addresses.extend(belongs.then_some(address));
    }
}

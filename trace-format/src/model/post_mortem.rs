//! What a rank leaves for the case that it stands still or dies: its stacks, its last words and its use of memory.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Cut, Definition, Definitions, Frame, Module, ModuleId, Site, SiteId, ThreadId, Ticks};

/// A thread's stack at one moment, which need not be that of a call. It refers to no definition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backtrace {
    /// The thread, unless it has never called MPI.
    pub thread: Option<ThreadId>,
    /// When.
    pub at: Ticks,
    /// Whether the rank's [`LastWords`] are this thread's.
    pub has_last_words: bool,
    /// The application's frames, innermost first. An interrupted instruction counts as a call.
    pub frames: Vec<Frame>,
    /// Why the outer frames are missing, if they are.
    pub cut: Option<Cut>,
    /// The function of MPI or of a language's runtime that the innermost frame has called. What that
    /// has called in turn is left out.
    pub callee: Option<Frame>,
    /// Whether the callee is MPI.
    pub is_in_mpi: bool,
    /// The modules of the frames, whose ids are places in this list.
    pub modules: Vec<Module>,
}

/// What ended a process, where that left it the time to say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LastWords {
    /// `SIGTERM` or `SIGINT`, by which launchers, batch systems and users end a job.
    Terminated,
    /// A signal that reports a fault.
    Crashed(Crash),
    /// A thread that has called MPI called `_exit` with this status.
    ExitedAtOnce(i32),
}

/// A signal that reports a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crash {
    /// Which.
    pub signal: FatalSignal,
    /// Where it came from.
    pub cause: CrashCause,
}

/// The signals that report a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum FatalSignal {
    Segv,
    Bus,
    Fpe,
    Ill,
    Abrt,
}

/// Where a [`FatalSignal`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CrashCause {
    /// The rank could say no more than which signal it was.
    Unknown,
    /// An access to this address.
    Access(u64),
    /// The thread's stack was used up.
    StackOverflow,
    /// An instruction that cannot be carried out, such as a division by zero.
    Instruction,
    /// The process sent it to itself, as `abort` does.
    Raised,
    /// MPI itself called `abort`.
    RaisedByMpi,
    /// Another process sent it.
    Sent,
}

impl FatalSignal {
    /// Every one.
    pub const ALL: [Self; 5] = [Self::Segv, Self::Bus, Self::Fpe, Self::Ill, Self::Abrt];

    /// Its number on this system.
    pub fn number(self) -> i32 {
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT][self as usize]
    }

    /// Its name in C.
    pub fn name(self) -> &'static str {
        ["SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT"][self as usize]
    }
}

impl LastWords {
    /// As much as the number of a signal says.
    pub fn of_signal(number: i32) -> Self {
        let fatal = FatalSignal::ALL.into_iter().find(|signal| signal.number() == number);
        fatal.map_or(Self::Terminated, |signal| Self::Crashed(Crash { signal, cause: CrashCause::Unknown }))
    }
}

/// Memory that is running out, in the process's control group or on its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryShortage {
    /// What all who share the limit use, without the files' cache.
    pub used: Bytes,
    /// The limit.
    pub limit: Bytes,
    /// Whether that is the node's whole memory.
    pub is_of_node: bool,
    /// What this process has of it.
    pub resident: Bytes,
}

impl Backtrace {
    /// The module and the address of the [`callee`](Self::callee).
    pub fn callee_address(&self) -> Option<(&Module, u64)> {
        let Some(Frame::Native { module, address }) = self.callee else { return None };
        Some((self.modules.get(module.0 as usize)?, address))
    }

    /// The id and the definitions of a site with these frames. Their ids follow those that are `known`.
    pub fn as_site(&self, known: &Definitions) -> (SiteId, Vec<Definition>) {
        let last_module = known.modules.keys().next_back().map_or(0, |id| id.0);
        let module_id = |place: u32| ModuleId(last_module.saturating_add(place).saturating_add(1));
        let site_id = SiteId(known.sites.keys().next_back().map_or(0, |id| id.0).saturating_add(1));
        let renumbered = |frame: &Frame| match *frame {
            Frame::Native { module, address } => Frame::Native { module: module_id(module.0), address },
            Frame::Source { .. } => frame.clone(),
        };
        let site =
            Site { frames: self.frames.iter().map(renumbered).collect(), cut: self.cut, ..Site::default() };
        let modules = (0..)
            .zip(&self.modules)
            .map(|(place, module)| Definition::Module(module_id(place), module.clone()));
        (site_id, modules.chain([Definition::Site(site_id, site)]).collect())
    }
}

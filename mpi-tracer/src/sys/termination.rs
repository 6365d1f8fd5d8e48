//! Does a last piece of work when a signal or `_exit` ends the process, and then exactly what would have
//! happened without that.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use libc::{SIGINT, SIGTERM, siginfo_t};
use trace_format::FatalSignal;

use super::hidden_handler::{self, Watched};
use super::loader::hooks::{self, Hook};
use super::process::{Tid, keeping_errno, thread_id};
use super::stack::Registers;
use super::{machine, signal_stack};

/// The signals by which a job is ended from outside.
const REQUESTS: [c_int; 2] = [SIGTERM, SIGINT];

type Exit = unsafe extern "C" fn(c_int) -> !;

/// What is happening to a thread, which stands still until the last work is done.
#[derive(Clone, Copy)]
pub struct Notice {
    pub cause: Cause,
    /// Whether the process is sure to end.
    pub is_fatal: bool,
    pub thread: Tid,
    pub registers: Registers,
}

#[derive(Clone, Copy)]
pub enum Cause {
    Signal(c_int, Sender),
    /// `_exit`, with this status.
    Exit(c_int),
}

/// Where a signal comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    /// From a fault at this address.
    Kernel(u64),
    ThisProcess,
    AnotherProcess,
}

static WORK: OnceLock<fn(Notice)> = OnceLock::new();
// SAFETY: the two names are one function, whose signature the hook has.
static EXITS: [Hook; 2] =
    unsafe { [Hook::new(c"_exit", exit::<0> as *const ()), Hook::new(c"_Exit", exit::<1> as *const ())] };

/// Has `work` run before `_exit`, and before each such signal that has its default action or a handler whose
/// address `is_a_runtimes` accepts. `work` must be async-signal-safe, and bounded in time.
pub fn watch(work: fn(Notice), is_a_runtimes: impl Fn(usize) -> bool) {
    if WORK.set(work).is_err() {
        return;
    }
    // The first process of a container ignores a request that has its default action.
    let requests = REQUESTS.into_iter().filter(|_| std::process::id() != 1);
    let signals = Vec::from_iter(requests.chain(FatalSignal::ALL.map(FatalSignal::number)));
    hooks::install(hidden_handler::HOOKS.into_iter().chain(&EXITS), |_| true);
    hidden_handler::install(&signals, handle, is_a_runtimes);
}

/// Gives the calling thread a stack for our handler, so that it also runs when the thread's own is used up.
pub fn prepare_thread() {
    if Watched::of(libc::SIGSEGV).is_some_and(Watched::is_ours) {
        signal_stack::provide();
    }
}

fn work(cause: Cause, is_fatal: bool, context: &libc::ucontext_t) {
    if let Some(work) = WORK.get().filter(|_| hooks::is_own_process()) {
        work(Notice { cause, is_fatal, thread: thread_id(), registers: machine::registers(context) });
    }
}

fn sender(info: &siginfo_t) -> Sender {
    // SAFETY: the code says which of the fields are filled in.
    unsafe {
        match info.si_code {
            1.. => Sender::Kernel(info.si_addr() as u64),
            _ if info.si_pid() == libc::getpid() => Sender::ThisProcess,
            _ => Sender::AnotherProcess,
        }
    }
}

extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(watched) = Watched::of(signal) else { return };
    keeping_errno(|| {
        // A program may have installed a handler of its own since, which calls this one and then decides.
        let is_ours = watched.is_ours();
        let is_request = REQUESTS.contains(&signal);
        let is_fatal = if is_request {
            is_ours && watched.covers_default()
        } else {
            is_ours || !watched.covers_default()
        };
        // SAFETY: the kernel passes both, and a handler that calls this one passes them on or passes null.
        let given = unsafe { info.as_ref().zip(context.cast::<libc::ucontext_t>().as_mut()) };
        if let Some((info, context)) = given {
            if is_fatal || is_request {
                work(Cause::Signal(signal, sender(info)), is_fatal, context);
            }
            if is_ours {
                signal_stack::withdraw(context);
                return watched.deliver_again(info);
            }
        }
        // SAFETY: these are this handler's arguments.
        unsafe { watched.call_beneath(info, context) };
    });
}

/// The program's `_exit`, under one of the names in [`EXITS`].
unsafe extern "C" fn exit<const NAME: usize>(status: c_int) -> ! {
    // SAFETY: all zeros is a valid context, which is filled in and never resumed. The real function has this type.
    unsafe {
        let mut context = std::mem::zeroed();
        libc::getcontext(&mut context);
        work(Cause::Exit(status), true, &context);
        EXITS[NAME].real::<Exit>()(status)
    }
}

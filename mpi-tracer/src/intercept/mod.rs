//! The way of one call through the tracer.
//!
//! ```text
//! export -> site -> wrapper describes -> ring: entered -> MPI -> wrapper concludes -> ring: event
//! ```
//!
//! Our own steps run under `catch_unwind`, and a panic in them ends the recording and nothing else.
//! MPI's step does not, since a C++ error handler may throw through it.

mod call;
pub mod callbacks;
mod describe;
pub mod export;
pub mod hooks;
pub mod known;
pub mod lane;
pub mod memo;
pub mod shortcut;
pub mod thread;

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use call::{Call, Claim};
use export::{Export, Forward};
use hooks::Hooks;
use thread::Current;
use trace_format::ring::Ticket;
use trace_format::{Function, Ticks};

use crate::abi::Arg;
use crate::session::{self, Mode};
use crate::sites::{Caller, Role};

/// Covers the handle tables whenever the mode is not `Plain`.
static TABLES: Mutex<()> = Mutex::new(());

/// Records and forwards one call, in the general way.
#[inline(never)]
fn intercept<const N: usize>(args: [Arg; N], export: &'static Export, caller: Caller) -> c_int
where
    [Arg; N]: Forward,
{
    match thread::current().ready() {
        Some(call) if session::mode() == Mode::Plain && !crate::options::are_on() => {
            record(call, args, export, caller, export.row.describe, || None, |_| None)
        }
        _ => unusual(args, export, caller),
    }
}

/// Every call but a lone thread's with no option on.
#[inline(never)]
fn unusual<const N: usize>(args: [Arg; N], export: &'static Export, caller: Caller) -> c_int
where
    [Arg; N]: Forward,
{
    let lock =
        || (session::mode() != Mode::Plain).then(|| TABLES.lock().unwrap_or_else(PoisonError::into_inner));
    let carefully = |call| record(call, args, export, caller, export.row.describe, lock, Hooks::begin);
    let (current, function) = (thread::current(), export.row.function);
    match session::mode() {
        Mode::Idle
            if !current.is_inside()
                && matches!(function, Function::Init | Function::Init_thread | Function::Session_init) =>
        {
            start(args, export, caller)
        }
        Mode::Idle | Mode::Off => export.forward(args),
        _ if !current.is_inside() => match current.ready().or_else(|| contained(thread::attach).flatten()) {
            Some(call) => carefully(call),
            None => export.forward(args),
        },
        // MPI never calls its own language bindings: this is a callback that has no trampoline.
        _ if contained(|| current.role_of(caller.address)).flatten() == Some(Role::Binding) => {
            thread::lifted(0, || thread::current().ready().map_or_else(|| export.forward(args), carefully))
        }
        _ => export.forward(args),
    }
}

/// Runs a step of our own. If it panics the recording ends, and the application goes on.
#[inline(always)]
pub fn contained<T>(step: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(step)).map_err(|_| session::give_up("an internal error")).ok()
}

#[inline(always)]
fn record<const N: usize>(
    mut call: thread::Held,
    args: [Arg; N],
    export: &'static Export,
    caller: Caller,
    describe: impl Fn(&mut Call),
    lock: impl Fn() -> Option<MutexGuard<'static, ()>>,
    options: impl Fn(&mut Call) -> Option<Hooks>,
) -> c_int
where
    [Arg; N]: Forward,
{
    let _inside = call.enter();
    let entered = contained(|| {
        call.begin(export.row.function, caller)?;
        call.args[..N].copy_from_slice(&args);
        let mut hooks = options(&mut call);
        let tables = lock();
        describe(&mut call);
        drop(tables);
        hooks.iter_mut().for_each(|hooks| hooks.described(&mut call));
        let start = call.now();
        Some((call.announce(start), start, hooks))
    });
    let Some(Some((ticket, start, hooks))) = entered else { return export.forward(args) };

    let thrown = Thrown { call, ticket, start };
    let target = hooks.and_then(|hooks| hooks.steered.substitute).unwrap_or(export);
    let code = target.forward(std::array::from_fn::<_, N, _>(|index| call.args[index]));
    let end = call.now();
    std::mem::forget(thrown);

    contained(|| {
        hooks.inspect(|hooks| hooks.returned(&mut call));
        let tables = lock();
        let code = call.outcome(code);
        if call.needs_second_look() && code == 0 {
            call.describe_again(&args, export.row.describe);
        }
        match hooks {
            Some(hooks) => hooks.conclude(&mut call, code),
            None => call.conclude(code),
        }
        drop(tables);
        match hooks {
            Some(hooks) => hooks.commit(&mut call, ticket, start, end),
            None => call.commit(ticket, start, end),
        }
    });
    code
}

/// Records a call that an exception leaves.
struct Thrown {
    call: thread::Held,
    ticket: Ticket,
    start: Ticks,
}

impl Drop for Thrown {
    #[cold]
    fn drop(&mut self) {
        let Self { mut call, ticket, start } = *self;
        contained(|| {
            let tables = TABLES.lock();
            call.conclude_thrown();
            drop(tables);
            let end = call.now();
            call.commit(ticket, start, end);
        });
    }
}

/// Forwards the call that starts MPI, and then starts the recording with it.
#[cold]
fn start<const N: usize>(args: [Arg; N], export: &'static Export, caller: Caller) -> c_int
where
    [Arg; N]: Forward,
{
    let before = contained(session::Beginning::now);
    let inside = Current::STARTING.install();
    let code = export.forward(args);
    let session = args.get(2).filter(|_| export.row.function == Function::Session_init).copied();
    let times = before
        .filter(|_| code == 0)
        .and_then(|before| contained(|| session::start(before, session)).flatten());
    drop(inside);
    if let Some((start, end)) = times
        && let Some(mut call) = thread::current().ready().or_else(|| contained(thread::attach).flatten())
    {
        let _inside = call.enter();
        record_afterwards(call, &args, export, caller, code, None, start..end);
        contained(|| session::get().inspect(|session| hooks::started(&mut call, session, end)));
    }
    code
}

/// Describes and records a call that has already returned. It may have been shown as in progress.
#[cold]
fn record_afterwards(
    mut call: thread::Held,
    args: &[Arg],
    export: &'static Export,
    caller: Caller,
    code: c_int,
    ticket: Option<Ticket>,
    times: std::ops::Range<Ticks>,
) {
    contained(|| {
        call.begin(export.row.function, caller)?;
        if ticket.is_some() {
            call.add_callers();
        }
        call.args[..args.len()].copy_from_slice(args);
        let tables = TABLES.lock();
        (export.row.describe)(&mut call);
        let (code, ticket) = (call.outcome(code), ticket.unwrap_or_else(|| call.announce(times.start)));
        call.conclude(code);
        drop(tables);
        call.commit(ticket, times.start, times.end);
        Some(())
    });
}
